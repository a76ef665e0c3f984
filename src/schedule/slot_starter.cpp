#include "schedule/slot_starter.hpp"

#include <algorithm>
#include <iterator>
#include <tuple>
#include <utility>

namespace testbay {
namespace {

// A search for a culprit replays about this many times as much as its present round does.
constexpr double rounds_of_replays = 3;
constexpr std::size_t jobs_to_trust_pace = 4;  // for each slot

}  // namespace

std::optional<SlotRequest> SlotStarter::next(double now) {
  if (queues_.live_slots().size() >= queues_.capacity().slots) return std::nullopt;
  std::optional<SlotRequest> chosen;
  for (SlotRequest& request : for_unserved_work()) {
    const Queue& queue = queues_[request.queue];
    if ((!queues_.lane(queue.lane).may_grow && !queue.slots.empty()) || queues_.is_at_limit(queue)) continue;
    if (auto lease = placement_.lease_for(request.queue, request.demand)) {
      request.devices = std::move(*lease);
      chosen = std::move(request);
      break;
    }
  }
  const bool may_add = host_room_ > 0 && !queues_.is_held();
  if (!chosen && may_add) chosen = for_speed(now);
  if (!chosen && may_add) chosen = for_slow_listing(now);
  if (!chosen) return std::nullopt;

  if (chosen->queue == favoured_) favoured_.reset();
  listing_since_.try_emplace(queues_[chosen->queue].lane, now);
  if (host_room_ > 0) --host_room_;
  return chosen;
}

// Work that no present slot will ever do, the hardest to place first.
std::vector<SlotRequest> SlotStarter::for_unserved_work() const {
  std::vector<SlotRequest> requests;
  for (QueueId id = 0; id < queues_.size(); ++id) {
    if (!queues_.lane(queues_[id].lane).dropped) add_for_unserved_work(id, requests);
  }
  const auto& claim = placement_.claim();
  std::ranges::stable_sort(requests, std::greater(), [&](const SlotRequest& request) {
    const Queue& queue = queues_[request.queue];
    // A claim keeps other work out, so slots would start for that in vain while the claimant had no place.
    return std::tuple(request.queue == favoured_, claim && claim->queue == request.queue,
                      !queue.backlog.empty() && queue.backlog.first().failed_before, queue.shape.gpus);
  });
  return requests;
}

void SlotStarter::add_for_unserved_work(QueueId id, std::vector<SlotRequest>& requests) const {
  constexpr const char* has_no_slot = "its work has no slot";
  const Queue& queue = queues_[id];
  const auto& claim = placement_.claim();
  const auto is_usual = [](const SlotWork& slot) { return slot.tool_mode == ToolMode::usual; };
  const bool has_none = !queues_.any_slot(queue, is_usual);
  bool claim_is_served = !claim || claim->queue != id || std::ranges::any_of(queue.slots, [&](SlotId slot) {
    return is_usual(queues_.slot(slot)) && placement_.devices(slot) == claim->devices;
  });

  std::map<ToolMode, std::ptrdiff_t> new_slots;
  for (std::size_t place = 0; place < queue.pending.size(); ++place) {
    const auto& [assignment, demand] = queue.pending[place];
    if (!queue.needs_new_slot(assignment)) {
      if (has_none) requests.push_back({id, ToolMode::usual, demand, has_no_slot});
      continue;
    }
    if (claim && claim->demand == placement_.within_reach(id, demand)) claim_is_served = true;
    const ToolMode mode = assignment.tool_mode();
    const auto will_take_one = [&](SlotId other) {
      const SlotWork& slot = queues_.slot(other);
      return slot.tool_mode == mode && slot.phase == SlotPhase::starting && !slot.reserved;
    };
    if (++new_slots[mode] <= std::ranges::count_if(queue.slots, will_take_one)) continue;
    // It is not reserved while a warm worker may get to it first.
    const bool may_be_taken = assignment.worker == WorkerNeed::unforked &&
                              queues_.any_slot(queue, std::mem_fn(&SlotWork::has_first_worker));
    requests.push_back({id, mode, demand, "a trial needs a worker that no present slot can fork",
                        may_be_taken ? std::nullopt : std::optional(place)});
  }
  if (!claim_is_served)
    requests.push_back({id, ToolMode::usual, claim->demand, "it has no slot on the devices that it claims"});
  if (!has_none) return;
  if (!queue.for_other_workers.empty()) requests.push_back({id, ToolMode::usual, {}, has_no_slot});
  if (queues_.is_held()) return;
  const LaneWork& lane = queues_.lane(queue.lane);
  if (!queue.backlog.empty()) {
    for (const Piece* piece : {&queue.backlog.first(), &queue.backlog.smallest()})
      requests.push_back({id, ToolMode::usual, piece->demand, has_no_slot});
  } else if (!lane.listed && lane.listing_queue == id) {
    requests.push_back({id, ToolMode::usual, {}, "its tests have to be listed"});
  }
}

std::optional<SlotRequest> SlotStarter::for_speed(double now) const {
  std::optional<SlotRequest> best;
  double best_gain = 0;
  for (QueueId id = 0; id < queues_.size(); ++id) {
    const Queue& queue = queues_[id];
    const LaneWork& lane = queues_.lane(queue.lane);
    if (lane.dropped || !lane.may_grow || queue.slots.empty() || queues_.is_at_limit(queue)) continue;
    if (queue.slots.size() >= queue.most_slots) continue;
    const double mean = queues_.mean_seconds(queue, now);
    const double gain = gain_of_slot(queue, mean, now);
    if (gain <= best_gain) continue;
    if (auto request = for_backlog(id, mean, now)) {
      best = std::move(request);
      best_gain = gain;
    }
  }
  return best;
}

// For how long the present slots will still be busy once a new one is ready.
double SlotStarter::gain_of_slot(const Queue& queue, double mean, double now) const {
  const bool by_file = queue.shape.isolation == Isolation::file;
  const std::size_t work = (by_file ? queue.backlog.size() : queue.load.jobs) + queue.pending.size();
  // One that waits for memory does not count: another device may have some.
  const auto is_about_to_work = [&](SlotId id) {
    const SlotWork& slot = queues_.slot(id);
    return slot.phase != SlotPhase::running && !slot.reserved &&
           (slot.phase != SlotPhase::waiting || queue.backlog.empty() ||
            placement_.fits(id, queue.backlog.smallest().demand));
  };
  if (work <= queue.slots.size() &&
      std::cmp_less_equal(work, std::ranges::count_if(queue.slots, is_about_to_work)))
    return 0;

  const LaneWork& lane = queues_.lane(queue.lane);
  const double cost = lane.pace.cost_of_process();
  double seconds = queues_.seconds_of_load(queue, mean, now);
  for (const auto& [assignment, demand] : queue.pending) {
    const double once =
        static_cast<double>(assignment.jobs.size()) * mean + (queue.batched ? cost : lane.needs.warmup);
    seconds += once * (assignment.purpose == Purpose::replay ? rounds_of_replays : 1);
  }
  const double gain = seconds / static_cast<double>(std::min(queue.slots.size(), work)) - cost;
  // Where every test has a process anyway, one more at a time costs nothing.
  const bool is_free = queue.batched && queue.shape.isolation == Isolation::test;
  return is_free ? std::max(gain, 1e-3 / static_cast<double>(queue.slots.size())) : gain;
}

std::optional<SlotRequest> SlotStarter::for_backlog(QueueId id, double mean, double now) const {
  const Queue& queue = queues_[id];
  std::vector<Demand> demands;
  if (!queue.backlog.empty()) demands = {queue.backlog.first().demand, queue.backlog.smallest().demand};
  for (const auto& [assignment, demand] : queue.pending) {
    if (queue.batched || assignment.tool_mode() == ToolMode::usual) demands.push_back(demand);
  }
  for (const SlotId slot : queue.slots) {
    if (!demands.empty()) break;
    const Piece& own = queues_.slot(slot).own;
    const double seconds = queues_.seconds_of_piece(queues_.slot(slot), mean, now);
    if (!own.whole && seconds >= least_seconds_to_split) demands.push_back(own.demand);
  }
  constexpr const char* reason = "the present slots will still be busy when it is ready";
  const std::set<SlotId> leaving = slots_that_end_before(id, now);
  for (const Demand& demand : demands) {
    if (auto lease = placement_.lease_for(id, demand, {}, leaving))
      return SlotRequest{id, ToolMode::usual, demand, reason, {}, std::move(*lease)};
  }
  return std::nullopt;
}

// Those of other queues that should be done before a new slot of this one has started. It does not use the
// GPU meanwhile, and its imports can take as long as a good part of the run.
std::set<SlotId> SlotStarter::slots_that_end_before(QueueId id, double now) const {
  std::set<SlotId> leaving;
  const double startup = queues_.lane(queues_[id].lane).pace.startup();
  for (QueueId other = 0; other < queues_.size(); ++other) {
    const Queue& queue = queues_[other];
    const LaneWork& lane = queues_.lane(queue.lane);
    if (other == id || queue.slots.empty() || queue.has_assignments() ||
        lane.pace.jobs_seen() < jobs_to_trust_pace * queue.slots.size())
      continue;
    const double mean = queues_.mean_seconds(queue, now);
    const double left =
        mean + queues_.seconds_of_load(queue, mean, now) / static_cast<double>(queue.slots.size());
    // A job that has run for long is taken to run for as long again.
    std::ranges::copy_if(queue.slots, std::inserter(leaving, leaving.end()),
                         [&](SlotId slot) { return left + (now - queues_.slot(slot).since) < startup; });
  }
  std::ranges::copy_if(queues_.live_slots(), std::inserter(leaving, leaving.end()), [&](SlotId slot) {
    return queues_.slot(slot).queue != id && queues_.slot(slot).phase == SlotPhase::closing;
  });
  return leaving;
}

// A Python slot takes as long to start as the listing does, so waiting for the listing doubles the delay.
std::optional<SlotRequest> SlotStarter::for_slow_listing(double now) const {
  constexpr const char* reason = "workers are slow to start, so it does not wait for the listing";
  std::optional<SlotRequest> best;
  for (const auto& [id, since] : listing_since_) {
    const LaneWork& lane = queues_.lane(id);
    if (lane.listed || lane.dropped || !lane.may_grow) continue;
    const Queue& queue = queues_[lane.listing_queue];
    if (queue.slots.size() >= lane.needs.early_slots || now < since + lane.needs.slow_listing) continue;
    if ((best && queues_[best->queue].slots.size() <= queue.slots.size()) || queues_.is_at_limit(queue))
      continue;
    if (auto lease = placement_.lease_for(lane.listing_queue, {}))
      best = SlotRequest{lane.listing_queue, ToolMode::usual, {}, reason, {}, std::move(*lease)};
  }
  return best;
}

bool SlotStarter::is_crowded(SlotId id) const {
  return queues_.live_slots().size() >= queues_.capacity().slots ||
         queues_.is_at_limit(queues_[queues_.slot(id).queue]) || placement_.is_on_full_device(id);
}

bool SlotStarter::is_any_closing() const {
  return std::ranges::any_of(queues_.live_slots(),
                             [&](SlotId id) { return queues_.slot(id).phase == SlotPhase::closing; });
}

bool SlotStarter::slows_others(SlotId id, double now) const {
  if ((!is_crowded(id) && host_room_ > 0) || is_any_closing()) return false;
  for (QueueId other = 0; other < queues_.size(); ++other) {
    const Queue& queue = queues_[other];
    if (queue.slots.empty() || queue.load.jobs == 0) continue;
    if (gain_of_slot(queue, queues_.mean_seconds(queue, now), now) > 0) return true;
  }
  return false;
}

bool SlotStarter::should_make_way(SlotId id, unsigned least_gpus) {
  const Queue& own = queues_[queues_.slot(id).queue];
  bool any_is_wide = false;
  for (QueueId other = 0; other < queues_.size(); ++other)
    any_is_wide |= queues_[other].shape.gpus >= least_gpus;
  if ((!is_crowded(id) && queues_.lane(own.lane).may_grow) || !any_is_wide || is_any_closing()) return false;
  const auto group_of = [&](const Queue& queue) { return queues_.lane(queue.lane).needs.group; };
  for (const SlotRequest& request : for_unserved_work()) {
    const Queue& queue = queues_[request.queue];
    if (queues_.is_at_limit(queue) && group_of(queue) != group_of(own)) continue;
    if (queue.shape.gpus < least_gpus) continue;
    const auto lease = placement_.lease_for(request.queue, request.demand, id);
    // Its successor would be just like it.
    const bool is_same = &queue == &own && queue.pending.empty() && lease == placement_.devices(id) &&
                         queues_.slot(id).tool_mode == request.tool_mode;
    if (!lease || is_same) continue;
    favoured_ = request.queue;
    return true;
  }
  return false;
}

}  // namespace testbay
