#include "core/arguments.hpp"

#include <algorithm>

#include "code/elf_file.hpp"

namespace testbay::guard {
namespace {

// `extra` has keys and values in turn, and one of them is a buffer with all the arguments.
const char* buffer_in(void** extra) {
  constexpr std::uintptr_t buffer_key = 1;
  constexpr std::uintptr_t size_key = 2;
  for (; extra != nullptr; extra += 2) {
    const auto key = reinterpret_cast<std::uintptr_t>(extra[0]);
    if (key == buffer_key) return static_cast<const char*>(extra[1]);
    if (key != size_key) break;
  }
  return nullptr;
}

// Calls `visit` with each parameter and its bytes.
template <class Visit>
void for_each_argument(const DescribedKernel& kernel, const KernelCall& launch, const Visit& visit) {
  const char* buffer = buffer_in(launch.extra);
  if (buffer == nullptr && launch.parameters == nullptr) return;
  for (std::size_t i = 0; i < kernel.parameters.size(); ++i) {
    const KernelParameter& parameter = kernel.parameters[i];
    const char* value =
        buffer != nullptr ? buffer + parameter.offset : static_cast<const char*>(launch.parameters[i]);
    if (value != nullptr) visit(parameter, std::string_view(value, parameter.size));
  }
}

std::uint64_t word_at(std::string_view bytes, std::size_t at) {
  std::uint64_t word = 0;
  bytes.copy(reinterpret_cast<char*>(&word), sizeof word, at);
  return word;
}

}  // namespace

std::vector<Address> DescribedKernel::pointers_in(const KernelCall& launch, bool inside_structs) const {
  std::vector<Address> pointers;
  pointers.reserve(parameters.size());
  for_each_argument(*this, launch, [&](const KernelParameter& /*parameter*/, std::string_view value) {
    if (value.size() != sizeof(Address) && !inside_structs) return;
    for (std::size_t at = 0; at + sizeof(Address) <= value.size(); at += sizeof(Address))
      pointers.push_back(value_at<Address>(value, at));
  });
  return pointers;
}

// A vendor's structs hold random seeds and unwritten padding, so only those that are all pointers count. Nor
// does a number that is too large for a size, such as the seed with which torch fills a tensor before it
// replays a graph.
Operation launch_operation(const KernelCall& launch, const std::shared_ptr<const DescribedKernel>& kernel,
                           Checker& checker) {
  const Geometry& geometry = launch.geometry;
  Operation operation{kernel, {}, geometry.shared_memory, launch.attributes};
  std::ranges::copy(geometry.sizes, operation.shape.begin());
  std::vector<std::uint64_t>& words = operation.words;
  words.reserve(2 * kernel->parameters.size());
  for_each_argument(*kernel, launch, [&](const KernelParameter& parameter, std::string_view value) {
    const std::size_t first = words.size();
    const bool is_size =
        !parameter.is_struct && (value.size() == 4 || (value.size() == 8 && word_at(value, 0) < 1ULL << 36U));
    for (std::size_t at = 0; at < value.size(); at += sizeof(Address)) {
      words.push_back(word_at(value, at) & (parameter.mask.empty() ? ~0ULL : word_at(parameter.mask, at)));
      if (kernel->origin.is_vendors && !is_size && !checker.find(words.back())) return words.resize(first);
    }
  });
  return operation;
}

}  // namespace testbay::guard
