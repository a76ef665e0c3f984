#include "launchers/rank_identity.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "devices/masks.hpp"
#include "model/error.hpp"
#include "os/machine.hpp"
#include "text/strings.hpp"

namespace testbay {
namespace {

std::optional<unsigned> number_in(const Environment& environment, const std::string& variable) {
  const auto text = lookup(environment, variable);
  if (!text) return std::nullopt;
  if (const auto number = to_number<unsigned>(trim(*text))) return number;
  throw SetupError("the launcher has set " + variable + " to '" + *text + "', which is not a whole number");
}

}  // namespace

RankIdentity identify_rank(const RankOrders& orders, const Environment& environment) {
  std::optional<unsigned> rank;
  std::optional<unsigned> count;
  std::optional<unsigned> local_rank = number_in(environment, orders.local_rank_variable);
  if (!local_rank && !orders.local_rank_variable.empty())
    throw SetupError("the launcher has not set the local rank's variable, " + orders.local_rank_variable);
  for (const RankVariables& names : orders.variables) {
    if (!environment.contains(names.rank)) continue;
    if (!rank) rank = number_in(environment, names.rank);
    if (!count) count = number_in(environment, names.count);
    if (!local_rank) local_rank = number_in(environment, names.local_rank);
  }
  if (!local_rank) {
    throw SetupError(
        "the launcher has set no local rank's variable that testbay knows; name it with "
        "--local-rank-variable");
  }
  const RankIdentity identity{rank.value_or(*local_rank), *local_rank};
  const unsigned wanted = orders.ranks.count;
  if (count.value_or(wanted) != wanted)
    throw SetupError(
        fmt::format("the launcher has started {}, and not {}", plural(count.value_or(0), "rank"), wanted));
  if (std::max(identity.rank, identity.local_rank) >= wanted)
    throw SetupError("the launcher has started more than " + plural(wanted, "rank"));
  return identity;
}

RankGpus pick_gpus(const std::vector<Device>& devices, const Inventory& machine, const RankOrders& orders,
                   unsigned local_rank, const Environment& environment) {
  RankGpus picked;
  std::vector<Device> own;
  for (unsigned index = 0; index < std::min<std::size_t>(orders.ranks.gpus, devices.size()); ++index) {
    own.push_back(devices[place_of_gpu(orders.ranks, local_rank, index, devices.size())]);
    picked.ids.push_back(own.back().id);
  }
  Environment shown = environment;
  show_only(orders.visible_gpus == VisibleGpus::all && !own.empty() ? devices : own, machine, shown);
  picked.env = changes_between(environment, shown);
  return picked;
}

RankGpus gpus_of_rank(const RankOrders& orders, const RankIdentity& identity,
                      const Environment& environment) {
  if (!orders.gpus.empty() && host_name() != orders.host) {
    throw SetupError("a rank has started on " + host_name() + ", but its GPUs are leased on " + orders.host +
                     "; for ranks on other machines, pass --remote-ranks");
  }
  if (!orders.ranks.remote) return orders.gpus.empty() ? RankGpus{} : orders.gpus.at(identity.local_rank);
  Inventory machine = orders.ranks.gpus == 0 ? Inventory{} : discover_devices(environment, {});
  machine.mask_form = orders.mask_form;
  if (orders.ranks.need_gpus && machine.usable.size() < orders.ranks.gpus) {
    throw SetupError(fmt::format("each rank needs {}, and on {} the launcher has given them {}",
                                 plural(orders.ranks.gpus, "GPU"), host_name(), machine.usable.size()));
  }
  return pick_gpus(machine.usable, machine, orders, identity.local_rank, environment);
}

}  // namespace testbay
