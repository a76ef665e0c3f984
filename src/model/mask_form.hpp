// How a worker is told which GPUs are its own. See docs/devices.md.
#pragma once

#include <array>
#include <string_view>

#include "model/names.hpp"

namespace testbay {

enum class MaskForm {
  automatic,
  index,  // NVIDIA's by index, even where CUDA and NVML number them differently
  uuid,
  rocr,  // AMD's in ROCR_VISIBLE_DEVICES alone
  hip,   // AMD's in HIP_VISIBLE_DEVICES alone
};

template <>
inline constexpr auto names_of<MaskForm> =
    std::to_array<std::string_view>({"auto", "index", "uuid", "rocr", "hip"});

}  // namespace testbay
