// When a slot starts, and for which queue.
#include <algorithm>
#include <utility>

#include "run/scheduling/scheduler.hpp"

namespace testbay {

std::optional<SlotStart> Scheduler::next_start(double now) {
  for (auto& [id, slot] : slots_) follow_probe(slot, now, false);
  update_claim();
  if (slots_.size() >= capacity_.slots) return std::nullopt;
  std::optional<Wish> wish;
  for (auto& unserved : unserved_wishes()) {
    const Queue& queue = queues_[unserved.queue];
    if ((!lanes_[queue.lane].may_grow && !queue.slots.empty()) || is_at_limit(queue)) continue;
    if (auto lease = lease_for(unserved.queue, unserved.demand)) {
      unserved.devices = std::move(*lease);
      wish = std::move(unserved);
      break;
    }
  }
  if (!wish && host_room_ > 0 && !held_) wish = paying_wish(now);
  if (!wish && host_room_ > 0 && !held_) wish = early_wish(now);
  if (!wish) return std::nullopt;

  if (wish->queue == favoured_) favoured_.reset();
  const SlotId id = next_slot_++;
  Queue& queue = queues_[wish->queue];
  Slot& slot = slots_[id];
  slot.queue = wish->queue;
  slot.tool_mode = wish->tool_mode;
  slot.devices = std::move(wish->devices);
  slot.since = now;
  slot.entitled = true;
  // Promised from the start, or several slots would start for the same room.
  promise(slot, within_reach(queue, wish->demand));
  for (const auto device : slot.devices) slots_on_device_[device].push_back(id);
  queue.slots.push_back(id);
  ++slots_in_group_[lanes_[queue.lane].needs.group];
  if (!lanes_[queue.lane].listing_since) lanes_[queue.lane].listing_since = now;
  if (host_room_ > 0) --host_room_;
  return SlotStart{id,
                   queue.lane,
                   slot.devices,
                   slot.tool_mode,
                   queue.shape.overrides,
                   queue.shape.ranks,
                   queue.shape.keep_pools};
}

bool Scheduler::has_ordinary_work(QueueId id) const {
  const Lane& lane = lanes_[queues_[id].lane];
  return !held_ && (queues_[id].load.jobs > 0 || (!lane.listed && lane.listing_queue == id));
}

bool Scheduler::is_at_limit(const Queue& queue) const {
  const LaneNeeds& needs = lanes_[queue.lane].needs;
  const auto count = slots_in_group_.find(needs.group);
  return count != slots_in_group_.end() && count->second >= needs.most_slots;
}

// Work that no present slot will ever do, the hardest to place first.
std::vector<Scheduler::Wish> Scheduler::unserved_wishes() const {
  std::vector<Wish> wishes;
  for (QueueId id = 0; id < queues_.size(); ++id) {
    const Queue& queue = queues_[id];
    const Lane& lane = lanes_[queue.lane];
    if (lane.dropped) continue;
    const auto slots = [&](const auto& counts) {
      return std::ranges::count_if(queue.slots, [&](SlotId slot) { return counts(slots_.at(slot)); });
    };
    const auto has_slot = [&](const auto& counts) {
      return std::ranges::any_of(queue.slots, [&](SlotId slot) {
        return slots_.at(slot).tool_mode == ToolMode::usual && counts(slots_.at(slot));
      });
    };
    const bool has_none = !has_slot([](const Slot&) { return true; });
    bool claim_is_served = !claim_ || claim_->queue != id ||
                           has_slot([&](const Slot& slot) { return slot.devices == claim_->devices; });

    std::map<ToolMode, std::ptrdiff_t> new_slots;
    for (const auto& [order, demand] : queue.orders) {
      const ToolMode mode = is_batched(queue) ? ToolMode::usual : tool_mode_for(order.worker);
      const bool needs_new_slot =
          mode != ToolMode::usual || (!is_batched(queue) && order.worker == WorkerNeed::fresh);
      const auto is_starting = [&](const Slot& slot) {
        return slot.tool_mode == mode && slot.phase == Phase::starting;
      };
      if (needs_new_slot ? ++new_slots[mode] > slots(is_starting) : has_none)
        wishes.push_back({id, mode, demand, {}});
      if (needs_new_slot && claim_ && claim_->demand == within_reach(queue, demand)) claim_is_served = true;
    }
    if (!claim_is_served) wishes.push_back({id, ToolMode::usual, claim_->demand, {}});
    if (!has_none || !has_ordinary_work(id)) continue;
    wishes.push_back(
        {id, ToolMode::usual, queue.backlog.empty() ? Demand{} : queue.backlog.first().demand, {}});
    if (!queue.backlog.empty()) wishes.push_back({id, ToolMode::usual, queue.backlog.smallest().demand, {}});
  }
  std::ranges::stable_sort(wishes, std::greater(), [&](const Wish& wish) {
    const Queue& queue = queues_[wish.queue];
    // A claim keeps other work out, so slots would start for that in vain while the claimant had no place.
    return std::tuple(wish.queue == favoured_, claim_ && claim_->queue == wish.queue,
                      !queue.backlog.empty() && queue.backlog.first().failed_before, queue.shape.gpus);
  });
  return wishes;
}

std::optional<Scheduler::Wish> Scheduler::wish_for_backlog(QueueId id, double mean) const {
  const Queue& queue = queues_[id];
  std::vector<Demand> demands;
  if (!queue.backlog.empty()) demands = {queue.backlog.first().demand, queue.backlog.smallest().demand};
  for (const auto& [order, demand] : queue.orders) {
    if (is_batched(queue) || tool_mode_for(order.worker) == ToolMode::usual) demands.push_back(demand);
  }
  for (const SlotId slot : queue.slots) {
    if (!demands.empty()) break;
    const Piece& own = slots_.at(slot).own;
    if (!own.whole && own.load.estimate(mean) >= least_seconds_to_split) demands.push_back(own.demand);
  }
  for (const Demand& demand : demands) {
    if (auto lease = lease_for(id, demand)) return Wish{id, ToolMode::usual, demand, std::move(*lease)};
  }
  return std::nullopt;
}

// A new slot pays if the present ones will still be busy when it is ready.
std::optional<Scheduler::Wish> Scheduler::paying_wish(double now) const {
  std::optional<Wish> best;
  double best_gain = 0;
  for (QueueId id = 0; id < queues_.size(); ++id) {
    const Queue& queue = queues_[id];
    const Lane& lane = lanes_[queue.lane];
    const bool by_file = queue.shape.isolation == Isolation::file;
    const std::size_t work = (by_file ? queue.backlog.size() : queue.load.jobs) + queue.orders.size();
    if (lane.dropped || !lane.may_grow || queue.slots.empty() || work == 0 || is_at_limit(queue)) continue;
    // One that waits for memory does not count: another device may have some.
    const auto is_about_to_work = [&](SlotId other) {
      const Slot& slot = slots_.at(other);
      return slot.phase != Phase::running && (slot.phase != Phase::waiting || queue.backlog.empty() ||
                                              fits(slot, queue.backlog.smallest().demand));
    };
    if (work <= queue.slots.size() &&
        std::cmp_less_equal(work, std::ranges::count_if(queue.slots, is_about_to_work)))
      continue;

    const double mean = mean_seconds(queue, now);
    const double cost = lane.pace.cost_of_process();
    const double seconds = queue.load.estimate(mean) +
                           static_cast<double>(queue.orders.size()) * (mean + (is_batched(queue) ? cost : 0));
    double gain = seconds / static_cast<double>(std::min(queue.slots.size(), work)) - cost;
    // Where every test has a process anyway, one more at a time costs nothing.
    if (is_batched(queue) && queue.shape.isolation == Isolation::test)
      gain = std::max(gain, 1e-3 / static_cast<double>(queue.slots.size()));
    if (gain <= best_gain) continue;
    if (auto wish = wish_for_backlog(id, mean)) {
      best = std::move(wish);
      best_gain = gain;
    }
  }
  return best;
}

// A Python slot takes as long to start as the listing does, so waiting for that doubles the delay.
std::optional<Scheduler::Wish> Scheduler::early_wish(double now) const {
  std::optional<Wish> best;
  for (const Lane& lane : lanes_) {
    if (lane.listed || lane.dropped || !lane.may_grow || !lane.listing_since) continue;
    const std::size_t slots = queues_[lane.listing_queue].slots.size();
    if (slots >= lane.needs.early_slots || now < *lane.listing_since + lane.needs.slow_listing) continue;
    if ((best && queues_[best->queue].slots.size() <= slots) || is_at_limit(queues_[lane.listing_queue]))
      continue;
    if (auto lease = lease_for(lane.listing_queue, {}))
      best = Wish{lane.listing_queue, ToolMode::usual, {}, std::move(*lease)};
  }
  return best;
}

// Whether the slot should close, so that work with no slot of its own can have the place.
bool Scheduler::make_way(const Slot& slot, unsigned least_gpus) {
  const auto is_full = [&](std::size_t device) {
    return slots_on_device_[device].size() >= capacity_.slots_per_device;
  };
  const bool is_crowded = slots_.size() >= capacity_.slots || is_at_limit(queues_[slot.queue]) ||
                          std::ranges::any_of(slot.devices, is_full);
  const auto is_wide = [&](const Queue& queue) { return queue.shape.gpus >= least_gpus; };
  if ((!is_crowded && lanes_[queues_[slot.queue].lane].may_grow) || std::ranges::none_of(queues_, is_wide))
    return false;
  if (std::ranges::any_of(slots_, [](const auto& other) { return other.second.phase == Phase::closing; }))
    return false;
  for (const Wish& wish : unserved_wishes()) {
    const auto group_of = [&](QueueId id) { return lanes_[queues_[id].lane].needs.group; };
    if (is_at_limit(queues_[wish.queue]) && group_of(wish.queue) != group_of(slot.queue)) continue;
    if (!is_wide(queues_[wish.queue]) || !lease_for(wish.queue, wish.demand, &slot)) continue;
    favoured_ = wish.queue;
    return true;
  }
  return false;
}

}  // namespace testbay
