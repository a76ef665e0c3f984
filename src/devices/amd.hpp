// AMD GPUs, from the kernel's topology: ROCm need not be installed.
#pragma once

#include "devices/inventory.hpp"

namespace testbay {

struct AmdCard {
  Device device;
  std::string uuid;  // empty if it has none; partitions of one card share theirs
  bool integrated = false;
  Gauge gauge;
};

// Those that this process may open, numbered as ROCm numbers them.
std::vector<AmdCard> find_amd_cards(const Environment& environment);

// Applies the inherited masks as ROCr and then HIP do. With `cuda_mask_is_shared`, an entry of
// CUDA_VISIBLE_DEVICES that names no AMD GPU ends that mask instead of being an error.
void add_amd(const std::vector<AmdCard>& cards, const Environment& environment, bool cuda_mask_is_shared,
             Inventory& inventory);

}  // namespace testbay
