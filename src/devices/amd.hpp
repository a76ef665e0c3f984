// Adds AMD GPUs to the inventory, as usable or as hidden by an inherited mask.
#pragma once

#include "devices/amd_topology.hpp"
#include "devices/inventory.hpp"

namespace testbay {

// Applies the inherited masks as ROCr and then HIP do. With `cuda_mask_is_shared`, an entry of
// CUDA_VISIBLE_DEVICES that names no AMD GPU ends that mask instead of being an error.
void add_amd(const std::vector<AmdCard>& cards, const Environment& environment, bool cuda_mask_is_shared,
             Inventory& inventory);

}  // namespace testbay
