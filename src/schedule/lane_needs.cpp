#include "schedule/lane_needs.hpp"

#include <algorithm>
#include <cmath>

#include "plan/needs.hpp"
#include "plan/targets.hpp"
#include "text/strings.hpp"

namespace testbay {
namespace {

// The driver creates contexts one at a time and runs their kernels in turns, so more seldom help.
constexpr unsigned default_slots_per_device = 8;
// What a process spends on its first CUDA call, and what that adds for each other one on its device.
constexpr double context_seconds = 1;
constexpr double seconds_per_context = 0.4;
// A listing that takes this long is importing something heavy.
constexpr double slow_listing = 0.4;
constexpr unsigned most_guessed_slots = 4;

bool has_many_left(const Plan& plan, const Lane& lane) {
  constexpr std::size_t many = 200;
  if (!plan.options.remainder) return false;
  const auto left = plan.options.remainder->lanes.find(lane.key);
  return left != plan.options.remainder->lanes.end() && left->second.unfinished.size() >= many;
}

unsigned early_slots(const Plan& plan, const Lane& lane, std::size_t lanes, std::optional<double> total) {
  if (lane.framework || plan.list_only || lane.follows_records) return 1;
  if (lane.workers || plan.options.jobs) return lane.workers.value_or(plan.most_slots);
  // n workers end after total / n + n * seconds_per_context, which is least at this n.
  if (total)
    return static_cast<unsigned>(std::clamp(std::sqrt(*total / seconds_per_context), 1.0, 1.0 * plan.cores));
  if (has_many_left(plan, lane)) return std::min(plan.cores, most_guessed_slots);
  // A guess, which costs only spare cores if it is wrong.
  const auto& paths = lane.suite.paths;
  const bool names_tests =
      !paths.empty() && std::ranges::all_of(paths, [](const auto& path) { return contains(path, "::"); });
  const auto spare = plan.cores / 2 / static_cast<unsigned>(lanes);
  return names_tests ? 1 : std::clamp(spare, 1U, most_guessed_slots);
}

}  // namespace

Capacity capacity_of(const Plan& plan) {
  Capacity capacity;
  capacity.slots = plan.most_slots;
  capacity.slots_per_device =
      plan.options.jobs.value_or(std::max(default_slots_per_device, plan.most_workers));
  for (const Device& device : plan.devices())
    capacity.devices.push_back({device.memory, device.context_bytes(), takes_one_worker(plan, device)});
  capacity.patience = std::min(capacity.patience, plan.settings_of(whole_run).limits.startup);
  return capacity;
}

LaneNeeds needs_of(const Plan& plan, const Lane& lane, std::size_t lanes, std::optional<double> total) {
  LaneNeeds needs{Selector(plan, lane).listing_shape(), lane.framework != nullptr};
  if (needs.listing.gpus > 0 && !plan.devices()[needs.listing.devices[0]].declared)
    needs.warmup = context_seconds;
  const unsigned ranks = needs.listing.ranks.remote ? 0 : needs.listing.ranks.count;
  const unsigned to_fill = lane.tool ? lane.tool->traits().workers_to_fill_gpu : 0;
  if (to_fill > 0 && needs.listing.gpus > 0 && !lane.workers && !plan.options.jobs)
    needs.most_useful_slots =
        to_fill * std::max(1U, static_cast<unsigned>(needs.listing.devices.size()) / needs.listing.gpus);
  needs.early_slots = needs.listing.ranks.count > 0
                          ? 1
                          : std::min(needs.most_useful_slots, early_slots(plan, lane, lanes, total));
  needs.slow_listing = plan.options.jobs || lane.workers || total ? 0 : slow_listing;
  needs.group = lane.stage;
  needs.name = lane.name();
  // A rank that waits for another spins, so each wants a core.
  needs.most_slots =
      lane.workers.value_or(plan.options.jobs.value_or(std::max(1U, plan.cores / std::max(1U, ranks))));
  return needs;
}

}  // namespace testbay
