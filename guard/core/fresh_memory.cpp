#include "core/fresh_memory.hpp"

#include <algorithm>

namespace testbay::guard {
namespace {

// A library's workspace stays unwritten for ever, and is an argument of thousands of launches.
constexpr unsigned most_looks = 16;
constexpr std::uint64_t most_bytes_read = 64 * mib;

struct Counts {
  std::uint64_t poison = 0;  // in bytes
  std::uint64_t nans = 0;
};

// In words of four bytes, since the half of a random float often equals a pattern.
Counts count(const FreshMemory::Argument& argument, Address start, std::uint64_t bytes) {
  const Address first = round_up(start, 4);
  std::vector<std::uint32_t> words((std::min(bytes, most_bytes_read) - std::min(bytes, first - start)) / 4);
  if (words.empty() || !argument.gpu->read(first, words)) return {};
  // Arithmetic on any NaN gives these, as a float and as two halves.
  const auto is_made_nan = [](std::uint32_t word) { return word == 0x7FFFFFFF || word == 0x7FFF7FFF; };
  return {
      4 * static_cast<std::uint64_t>(std::ranges::count(words, argument.cell->region->pattern * 0x10001U)),
      static_cast<std::uint64_t>(std::ranges::count_if(words, is_made_nan))};
}

}  // namespace

FreshMemory::Known& FreshMemory::known_of(const Allocation& allocation) {
  const Known fresh{std::min(allocation.size, most_bytes_read) / 4 * 4};
  return known_.try_emplace(allocation.serial, fresh).first->second;
}

Finding FreshMemory::suspect(const Allocation& allocation, std::uint64_t unwritten,
                             const std::string& reader) {
  has_suspect_ = true;
  const std::string& writer = known_of(allocation).writer;
  const bool is_part = unwritten > 0 && !writer.empty();
  return {"uninitialized-read",
          is_part ? count_of_bytes(unwritten) + " of " + allocation.describe() +
                        " were left unwritten, and then used"
                  : allocation.describe() + " was used before it was written",
          &allocation, is_part ? writer : reader};
}

std::optional<Finding> FreshMemory::after_launch(const std::string& kernel,
                                                 const std::vector<Argument>& arguments) {
  const Allocation* with_poison = nullptr;
  const Allocation* with_nans = nullptr;
  for (const Argument& argument : arguments) {
    const Allocation& allocation = *argument.cell->allocation;
    Known& known = known_of(allocation);
    if (has_suspect_ || known.unwritten == 0 || ++known.looks > most_looks) continue;
    const Counts counts = count(argument, allocation.address, allocation.size);
    const bool was_written = counts.poison < known.unwritten;
    if (was_written && counts.nans > 0) with_nans = &allocation;
    if (was_written) known.writer = kernel;
    if (!was_written && with_poison == nullptr) with_poison = &allocation;
    known.unwritten = counts.poison;
  }
  if (with_nans == nullptr) return std::nullopt;
  // With no other source, the kernel has added to what it found there.
  return with_poison == nullptr ? suspect(*with_nans, 0, kernel)
                                : suspect(*with_poison, known_of(*with_poison).unwritten, kernel);
}

std::optional<Finding> FreshMemory::before_copy_to_host(const Argument& source, Address start,
                                                        std::uint64_t bytes) {
  const Allocation& allocation = *source.cell->allocation;
  if (has_suspect_ || known_of(allocation).unwritten == 0) return std::nullopt;
  const std::uint64_t poison = count(source, start, bytes).poison;
  return poison == 0 ? std::nullopt : std::optional(suspect(allocation, poison, ""));
}

void FreshMemory::before_copy_into(const Allocation& allocation, std::uint64_t bytes) {
  Known& known = known_of(allocation);
  known.unwritten -= std::min(known.unwritten, bytes);
}

}  // namespace testbay::guard
