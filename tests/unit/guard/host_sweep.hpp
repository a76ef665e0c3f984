// What guard/cuda/sweep.ptx does, on the host.
#pragma once

#include <algorithm>
#include <bit>

#include "core/gpu.hpp"

namespace testbay::guard {

inline Damage sweep_on_host(const Sweep& sweep) {
  Damage damage;
  auto* bytes = std::bit_cast<unsigned char*>(sweep.start);
  for (std::uint32_t i = 0; i < sweep.bytes; ++i) {
    const auto expected = static_cast<unsigned char>(sweep.pattern >> (8 * ((sweep.start + i) % 2)));
    if (bytes[i] != expected && sweep.checks != 0) damage = {std::max(damage.inverted_first, ~i), i + 1};
    bytes[i] = expected;
  }
  return damage;
}

}  // namespace testbay::guard
