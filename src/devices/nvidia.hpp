// NVIDIA GPUs and MIG instances, inside the inherited CUDA_VISIBLE_DEVICES.
#pragma once

#include "devices/inventory.hpp"
#include "devices/nvml.hpp"

namespace testbay {

std::vector<NvidiaUnit> find_nvidia_units(const Environment& environment);

// With `mask_is_shared`, an entry that names no NVIDIA GPU ends the mask instead of being an error.
void add_nvidia(const std::vector<NvidiaUnit>& units, const Environment& environment, bool mask_is_shared,
                Inventory& inventory);

// Prints the UUIDs of the GPUs that CUDA sees, a line each. The runner does this in a child of its own,
// started with this first argument, because it must never start CUDA itself.
constexpr std::string_view cuda_probe_argument = "--internal-cuda-probe";
int cuda_probe_main();

}  // namespace testbay
