#include "process/copies.hpp"

namespace testbay::guard {
namespace {

// As with memcheck's own findings, the call then goes ahead.
void check_padding(Access access, Address start, std::uint64_t bytes) {
  const auto allocation = process().padding.overrun_by(start, bytes);
  auto finding = allocation ? check_range(access, start, bytes, *allocation) : std::nullopt;
  if (!finding) return;
  finding->called_at = Stack::here();
  process().log.finding(*finding);
}

}  // namespace

Operation copy_operation(std::array<std::uint64_t, 6> shape, Address start) {
  static const auto& copies = *new std::shared_ptr<const Kernel>(std::make_shared<Kernel>());
  Operation operation{copies, shape};
  if (!process().settings.is_beside_sanitizer && process().locate_on_gpu(start)) operation.words = {start};
  return operation;
}

bool allows(Access access, Address start, std::uint64_t bytes) {
  const bool is_read = access == Access::copy_from || access == Access::copy_to_host;
  if (process().is_recording()) process().recorder.add(copy_operation({is_read ? 1U : 0U, bytes}, start));
  check_padding(access, start, bytes);
  return !process().is_checking() ||
         process().checker.access(access, start, bytes) != Checker::Verdict::invalid;
}

bool allows_copy(Address to, Address from, std::uint64_t bytes) {
  const bool may_be_to_host =
      process().is_checking() && process().settings.is_traced && !process().checker.find(to);
  return allows(Access::copy_to, to, bytes) &&
         allows(may_be_to_host ? Access::copy_to_host : Access::copy_from, from, bytes);
}

}  // namespace testbay::guard
