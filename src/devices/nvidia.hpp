// NVIDIA GPUs, inside the inherited CUDA_VISIBLE_DEVICES.
#pragma once

#include "devices/inventory.hpp"

namespace testbay {

Inventory discover_nvidia(const Environment& environment);

}  // namespace testbay
