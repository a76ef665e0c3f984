// Checks and records the program's copies and fills. A driver checks a range against its mapping, and these
// against its allocation.
#pragma once

#include "process/process.hpp"

namespace testbay::guard {

// These two report a range that is not valid.
bool allows(Access access, Address start, std::uint64_t bytes);
// Either address can be the host's.
bool allows_copy(Address to, Address from, std::uint64_t bytes);

// From the first byte of the first row to the last byte of the last.
constexpr std::uint64_t extent(std::uint64_t width, std::uint64_t rows, std::uint64_t pitch) {
  return width == 0 || rows == 0 ? 0 : (rows - 1) * pitch + width;
}

// One side of a copy. The host's side is known by its size alone.
Operation copy_operation(std::array<std::uint64_t, 6> shape, Address start);

}  // namespace testbay::guard
