#include "run/scheduler.hpp"

#include <algorithm>
#include <utility>

namespace testbay {
namespace {

// A file is not parted to save less than this.
constexpr double least_saving = 0.1;
constexpr std::size_t first_batch = 8;
constexpr double longest_batch = 30;

}  // namespace

Scheduler::Scheduler(const Jobs& jobs, const std::vector<LaneNeeds>& lanes, Capacity capacity)
    : jobs_(jobs), capacity_(capacity), slots_on_device_(capacity.devices) {
  for (const auto& needs : lanes) lanes_.push_back({needs, Pace(needs.warmup), {}, 0, {}, {}});
}

void Scheduler::listed(LaneId lane) { lanes_.at(lane).listed = true; }

void Scheduler::add(const std::vector<JobId>& jobs) {
  if (jobs.empty()) return;
  Lane& lane = lanes_.at(jobs_[jobs[0]].lane);
  std::vector<File> files;
  for (const JobId job : jobs) {
    if (files.empty() || jobs_[files.back().back()].first_of_file != jobs_[job].first_of_file)
      files.emplace_back();
    files.back().push_back(job);
  }
  lane.files.insert(lane.files.begin(), files.begin(), files.end());
  lane.pending += jobs.size();
}

void Scheduler::add(Order order) {
  lanes_.at(jobs_[order.jobs.at(0)].lane).orders.push_back(std::move(order));
}

std::vector<JobId> Scheduler::drop(LaneId lane_id) {
  Lane& lane = lanes_.at(lane_id);
  for (const SlotId slot : lane.slots) lane.files.push_back(std::exchange(slots_.at(slot).own, {}));
  std::vector<JobId> jobs;
  for (const auto& file : std::exchange(lane.files, {})) jobs.insert(jobs.end(), file.begin(), file.end());
  for (const auto& order : std::exchange(lane.orders, {})) {
    if (order.trial == 0) jobs.insert(jobs.end(), order.jobs.begin(), order.jobs.end());
  }
  lane.pending = 0;
  lane.dropped = true;
  return jobs;
}

void Scheduler::keep_to_present_slots(LaneId lane) { lanes_.at(lane).may_grow = false; }

std::optional<SlotStart> Scheduler::next_start(double now) {
  if (slots_.size() >= capacity_.slots) return std::nullopt;
  auto wish = unserved_wish(true);
  if (!wish) wish = paying_wish(now);
  if (!wish) wish = eager_wish();
  if (!wish) return std::nullopt;
  const SlotId id = next_slot_++;
  Slot& slot = slots_[id];
  slot.lane = wish->lane;
  slot.traced = wish->traced;
  slot.devices = free_devices(lanes_[wish->lane]).value_or(slot.devices);
  slot.since = now;
  for (const auto device : slot.devices) ++slots_on_device_[device];
  lanes_[wish->lane].slots.push_back(id);
  return SlotStart{id, slot.lane, slot.devices, slot.traced};
}

// Work that no present slot will ever do.
std::optional<Scheduler::Wish> Scheduler::unserved_wish(bool within_capacity) const {
  for (LaneId id = 0; id < lanes_.size(); ++id) {
    const Lane& lane = lanes_[id];
    const bool has_ordinary = !held_ && (!lane.listed || lane.pending > 0);
    if (lane.dropped || (!has_ordinary && lane.orders.empty())) continue;
    const auto slots = [&](bool traced, bool starting_only) {
      return std::ranges::count_if(lane.slots, [&](SlotId slot_id) {
        const Slot& slot = slots_.at(slot_id);
        return slot.traced == traced && (!starting_only || slot.phase == Phase::starting);
      });
    };
    const auto orders = [&](Purpose worker) {
      return lane.needs.batched ? 0 : std::ranges::count(lane.orders, worker, &Order::worker);
    };
    const bool has_untraced = has_ordinary || orders(Purpose::traced) < std::ssize(lane.orders);
    const bool untraced =
        (has_untraced && slots(false, false) == 0) || orders(Purpose::fresh) > slots(false, true);
    const bool traced = orders(Purpose::traced) > slots(true, true);
    if (!untraced && !traced) continue;
    if (!within_capacity || ((lane.may_grow || lane.slots.empty()) && free_devices(lane)))
      return Wish{id, !untraced};
  }
  return std::nullopt;
}

// A Python slot takes as long to start as the listing does, so waiting for that doubles the delay.
std::optional<Scheduler::Wish> Scheduler::eager_wish() const {
  std::optional<Wish> best;
  for (LaneId id = 0; id < lanes_.size() && capacity_.eager && !held_; ++id) {
    const Lane& lane = lanes_[id];
    if (lane.listed || lane.dropped || lane.needs.batched || !lane.may_grow || !free_devices(lane)) continue;
    if (!best || lane.slots.size() < lanes_[best->lane].slots.size()) best = Wish{id, false};
  }
  return best;
}

// A new slot pays if the present ones will still be busy when it is ready.
std::optional<Scheduler::Wish> Scheduler::paying_wish(double now) const {
  std::optional<Wish> best;
  double best_gain = 0;
  for (LaneId id = 0; id < lanes_.size() && !held_; ++id) {
    const Lane& lane = lanes_[id];
    const std::size_t work = lane.pending + lane.orders.size();
    if (lane.dropped || !lane.may_grow || lane.slots.empty() || work == 0) continue;
    const auto not_running = [&](SlotId slot) { return slots_.at(slot).phase != Phase::running; };
    const auto unoccupied = static_cast<std::size_t>(std::ranges::count_if(lane.slots, not_running));
    const bool by_file = lane.needs.isolation == Isolation::file;
    if ((by_file ? lane.files.size() + lane.orders.size() : work) <= unoccupied) continue;
    const double cost = lane.pace.cost_of_process();
    const double seconds = static_cast<double>(work) * mean_seconds(lane, now) +
                           (lane.needs.batched ? static_cast<double>(lane.orders.size()) * cost : 0);
    const double gain = seconds / static_cast<double>(std::min(lane.slots.size(), work)) - cost;
    if (gain <= best_gain || !free_devices(lane)) continue;
    best = Wish{id, false};
    best_gain = gain;
  }
  return best;
}

std::optional<std::vector<std::size_t>> Scheduler::free_devices(const Lane& lane) const {
  if (lane.needs.devices.empty()) return std::vector<std::size_t>{};
  const auto load = [&](std::size_t device) { return slots_on_device_[device]; };
  const auto device = *std::ranges::min_element(lane.needs.devices, {}, load);
  if (load(device) >= capacity_.slots_per_device) return std::nullopt;
  return std::vector{device};
}

double Scheduler::mean_seconds(const Lane& lane, double now) const {
  double seconds = 0;
  std::size_t running = 0;
  for (const SlotId id : lane.slots) {
    const Slot& slot = slots_.at(id);
    if (slot.phase != Phase::running) continue;
    seconds += lane.pace.telling_part(now - slot.since, !slot.warm);
    ++running;
  }
  return lane.pace.mean(seconds, running);
}

bool Scheduler::is_needless(SlotId id) const {
  const Slot& slot = slots_.at(id);
  const Lane& lane = lanes_[slot.lane];
  return slot.phase == Phase::starting && (lane.listed || lane.dropped) && lane.pending == 0 &&
         lane.orders.empty();
}

Decision Scheduler::next(SlotId id, const Readiness& readiness, double now) {
  using Worker = Readiness::Worker;
  Slot& slot = slots_.at(id);
  Lane& lane = lanes_[slot.lane];
  if (slot.phase == Phase::starting) {
    lane.pace.slot_started_in(now - std::exchange(slot.since, now));
    slot.phase = Phase::idle;
  }
  if (readiness.worker != Worker::used) slot.must_end_worker = false;
  const bool file_ended = lane.needs.isolation == Isolation::file && slot.own.empty();
  if (readiness.worker == Worker::used && (slot.must_end_worker || file_ended)) return Move::end_worker;

  const auto order = order_for(slot, readiness);
  if (order != lane.orders.end() && readiness.worker == Worker::clean) {
    if (order->worker == Purpose::forked && !readiness.forked && readiness.can_fork) return Move::end_worker;
    Order taken = std::move(*order);
    lane.orders.erase(order);
    slot.must_end_worker = true;
    return begin(slot, std::move(taken), now);
  }
  const bool has_work = !held_ && !slot.traced && find_work(slot, now);
  if (!has_work && order == lane.orders.end()) return rest(slot);
  if (readiness.worker == Worker::none) {
    if (slot.phase == Phase::waiting) slot.since = now;
    slot.phase = Phase::idle;
    return Move::fork;
  }
  // A warm worker is given up for a trial only when it has nothing else to do.
  if (!has_work) return Move::end_worker;

  Order ordinary;
  if (lane.needs.batched) {
    ordinary.jobs = take_batch(lane, now);
  } else {
    ordinary.jobs = {slot.own.front()};
    slot.own.pop_front();
  }
  lane.pending -= ordinary.jobs.size();
  slot.must_end_worker = lane.needs.isolation == Isolation::test;
  return begin(slot, std::move(ordinary), now);
}

std::deque<Order>::iterator Scheduler::order_for(const Slot& slot, const Readiness& readiness) {
  auto& orders = lanes_[slot.lane].orders;
  if (lanes_[slot.lane].needs.batched) return orders.begin();
  if (slot.traced) return std::ranges::find(orders, Purpose::traced, &Order::worker);
  if (readiness.worker == Readiness::Worker::clean && !readiness.forked) {
    const auto fresh = std::ranges::find(orders, Purpose::fresh, &Order::worker);
    if (fresh != orders.end()) return fresh;
  }
  return std::ranges::find_if(orders, [](const Order& order) {
    return order.worker != Purpose::fresh && order.worker != Purpose::traced;
  });
}

// Leaves a Python slot's next jobs in its `own`.
bool Scheduler::find_work(Slot& slot, double now) {
  Lane& lane = lanes_[slot.lane];
  if (lane.needs.batched) return !lane.files.empty();
  if (!slot.own.empty()) return true;
  if (!lane.files.empty()) {
    slot.own = std::move(lane.files.front());
    lane.files.pop_front();
    return true;
  }
  if (lane.pending == 0 || lane.needs.isolation == Isolation::file) return false;
  const auto backlog = [&](SlotId other) { return slots_.at(other).own.size(); };
  Slot& longest = slots_.at(*std::ranges::max_element(lane.slots, {}, backlog));
  const std::size_t share = (longest.own.size() + (longest.phase == Phase::running ? 1 : 0)) / 2;
  const double cost = slot.warm ? least_saving : std::max(least_saving, lane.needs.warmup);
  if (static_cast<double>(share) * mean_seconds(lane, now) < cost) return false;
  const auto tail = longest.own.end() - static_cast<std::ptrdiff_t>(share);
  slot.own.assign(tail, longest.own.end());
  longest.own.erase(tail, longest.own.end());
  return true;
}

// A batch cannot be taken back, so it grows with what is known of the tests: from a few, to a share of
// what is left, to all of it if starting another process would take longer.
std::vector<JobId> Scheduler::take_batch(Lane& lane, double now) {
  std::size_t size = lane.pending;
  if (lane.needs.isolation != Isolation::reuse) {
    size = lane.needs.isolation == Isolation::file ? lane.files.front().size() : 1;
  } else if (capacity_.slots > 1) {
    const std::size_t share = lane.pending / (std::size_t{2} * capacity_.slots) + 1;
    const double mean = std::max(mean_seconds(lane, now), 1e-6);
    const auto lasting = [&](double seconds) { return static_cast<std::size_t>(seconds / mean) + 1; };
    const std::size_t worthwhile =
        std::min(lasting(4 * lane.pace.cost_of_process()), 4 * lane.pace.jobs_seen());
    size = lane.pace.jobs_seen() == 0 ? std::min(share, first_batch)
                                      : std::max(std::min(share, lasting(longest_batch)), worthwhile);
  }
  std::vector<JobId> batch;
  while (batch.size() < size && !lane.files.empty()) {
    batch.push_back(lane.files.front().front());
    lane.files.front().pop_front();
    if (lane.files.front().empty()) lane.files.pop_front();
  }
  return batch;
}

Order Scheduler::begin(Slot& slot, Order order, double now) {
  Lane& lane = lanes_[slot.lane];
  if (slot.phase == Phase::idle) lane.pace.add_overhead(now - slot.since);
  if (lane.needs.batched) slot.warm = false;
  slot.phase = Phase::running;
  slot.since = now;
  slot.begun = 0;
  return order;
}

// A slot with nothing to do stays while another's file may yet be worth sharing, unless its place is wanted.
Move Scheduler::rest(Slot& slot) {
  if (slot.traced || lanes_[slot.lane].pending == 0 || unserved_wish(false)) return Move::close;
  slot.phase = Phase::waiting;
  return Move::wait;
}

void Scheduler::sample(Slot& slot, double now) {
  Pace& pace = lanes_[slot.lane].pace;
  pace.add_job(pace.telling_part(now - std::exchange(slot.since, now), !std::exchange(slot.warm, true)));
}

void Scheduler::job_began(SlotId id, double now) {
  Slot& slot = slots_.at(id);
  if (slot.begun++ > 0) sample(slot, now);
}

void Scheduler::order_done(SlotId id, double now) {
  Slot& slot = slots_.at(id);
  sample(slot, now);
  if (slot.phase == Phase::running) slot.phase = Phase::idle;
}

void Scheduler::retire_worker(SlotId slot) { slots_.at(slot).must_end_worker = true; }

void Scheduler::closing(SlotId id) {
  Slot& slot = slots_.at(id);
  Lane& lane = lanes_[slot.lane];
  slot.phase = Phase::closing;
  std::erase(lane.slots, id);
  if (!slot.own.empty()) lane.files.push_front(std::exchange(slot.own, {}));
}

void Scheduler::closed(SlotId id) {
  closing(id);
  for (const auto device : slots_.at(id).devices) --slots_on_device_[device];
  slots_.erase(id);
}

}  // namespace testbay
