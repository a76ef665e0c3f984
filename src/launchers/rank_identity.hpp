// Which rank a shim is, and which GPUs are that rank's. Each throws a SetupError if it cannot be told.
#pragma once

#include "devices/inventory.hpp"
#include "launchers/rank_files.hpp"

namespace testbay {

struct RankIdentity {
  unsigned rank = 0;
  unsigned local_rank = 0;
};

RankIdentity identify_rank(const RankOrders& orders, const Environment& environment);

RankGpus gpus_of_rank(const RankOrders& orders, const RankIdentity& identity, const Environment& environment);

// A local rank's share of `devices`, and the changes to the masks that hide the others from it.
RankGpus pick_gpus(const std::vector<Device>& devices, const Inventory& machine, const RankOrders& orders,
                   unsigned local_rank, const Environment& environment);

}  // namespace testbay
