// Finds the copies and fills that end in memcheck's padding.
//
// The driver takes the padding for part of the allocation, and memcheck leaves a copy's bounds to the driver.
// So a copy that is a few bytes too long would fail without the tool, and pass under it.
#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "core/log.hpp"

namespace testbay::guard {

class Padding {
 public:
  explicit Padding(std::uint64_t bytes) : bytes_(bytes) {}

  void add(Address address, std::uint64_t size) {
    const std::lock_guard lock(mutex_);
    if (bytes_ > 0) sizes_[address] = size;
  }

  void forget(Address address) {
    const std::lock_guard lock(mutex_);
    sizes_.erase(address);
  }

  void forget_all() {
    const std::lock_guard lock(mutex_);
    sizes_.clear();
  }

  // The allocation in whose padding the range ends. One that goes further is refused by the driver.
  std::optional<Allocation> overrun_by(Address start, std::uint64_t bytes) {
    if (bytes_ == 0 || bytes == 0) return std::nullopt;
    const std::lock_guard lock(mutex_);
    const auto after = sizes_.upper_bound(start);
    if (after == sizes_.begin()) return std::nullopt;
    const auto [address, size] = *std::prev(after);
    const std::uint64_t end = start - address + bytes;
    if (end <= size || end - size > bytes_) return std::nullopt;
    return Allocation{.address = address, .size = size};
  }

 private:
  const std::uint64_t bytes_;
  std::mutex mutex_;
  std::map<Address, std::uint64_t> sizes_;
};

}  // namespace testbay::guard
