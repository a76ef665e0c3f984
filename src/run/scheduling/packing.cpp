// What fits where: leases, promises of memory, and the claim of work that has to wait for some.
#include <algorithm>
#include <numeric>
#include <utility>

#include "run/scheduling/scheduler.hpp"

namespace testbay {
namespace {

constexpr std::uint64_t unlimited = std::numeric_limits<std::uint64_t>::max() - 1;
// Of the time that the rest of the run needs at least.
constexpr double critical_share = 0.5;

// The anchor, if there is one, and the best of the others. Empty if there are too few.
template <class Score>
std::vector<std::size_t> best_of(std::vector<std::size_t> devices, const Shape& shape, const Score& score) {
  if (devices.size() < shape.gpus || (shape.anchor && std::ranges::count(devices, *shape.anchor) == 0))
    return {};
  const auto chosen = devices.begin() + shape.gpus;
  std::ranges::partial_sort(devices, chosen, {}, [&](std::size_t device) {
    return std::tuple(device != shape.anchor, score(device), device);
  });
  devices.erase(chosen, devices.end());
  std::sort(devices.begin() + (shape.anchor ? 1 : 0), devices.end());
  return devices;
}

}  // namespace

void Scheduler::survey(Queue& queue) const {
  const auto lease = best_of(queue.shape.devices, queue.shape,
                             [&](std::size_t device) { return unlimited - pool_.ours_to_use(device); });
  queue.best_room = unlimited;
  for (const auto device : lease) queue.best_room = std::min(queue.best_room, pool_.ours_to_use(device));
}

void Scheduler::set_foreign(std::size_t device, std::uint64_t bytes) {
  const auto before = pool_.ours_to_use(device);
  pool_.set_foreign(device, bytes);
  if (pool_.ours_to_use(device) == before) return;
  for (Queue& queue : queues_) survey(queue);
}

void Scheduler::retire_device(std::size_t device) {
  pool_.retire(device);
  for (Queue& queue : queues_) survey(queue);
  claim_.reset();
}

// An estimate that no device can meet asks for all that there is.
Demand Scheduler::within_reach(const Queue& queue, Demand demand) const {
  if (queue.shape.gpus == 0 ||
      std::max(demand.bytes, pool_.context(queue.shape.devices[0])) <= queue.best_room)
    return demand;
  return {demand.declared, demand.declared, true};
}

// What has to stay free on the device, unless this is the work that it is kept for.
Holding Scheduler::claim_against(QueueId queue, const Demand& demand, std::size_t device) const {
  if (!claim_ || std::ranges::count(claim_->devices, device) == 0) return {};
  const bool is_claimant = queue == claim_->queue &&
                           (demand.alone || (!claim_->demand.alone && demand.bytes >= claim_->demand.bytes));
  return is_claimant ? Holding() : claim_->demand;
}

bool Scheduler::fits(const Slot& slot, const Demand& demand) const {
  const Demand wanted = within_reach(queues_[slot.queue], demand);
  const Demand held{std::max(wanted.bytes, slot.kept), wanted.declared, wanted.alone};
  return std::ranges::all_of(slot.devices, [&](std::size_t device) {
    const bool is_promised =
        slot.entitled && pool_.amount(device, wanted) <= pool_.amount(device, slot.holding);
    return pool_.fits(device, held.bytes > pool_.capacity(device) ? wanted : held, slot.holding,
                      is_promised ? Holding() : claim_against(slot.queue, wanted, device));
  });
}

std::optional<Scheduler::Devices> Scheduler::lease_for(QueueId id, const Demand& demand,
                                                       const Slot* without) const {
  const Queue& queue = queues_[id];
  if (queue.shape.gpus == 0) return Devices{};
  const Demand wanted = within_reach(queue, demand);
  Devices open;
  std::ranges::copy_if(queue.shape.devices, std::back_inserter(open), [&](std::size_t device) {
    // A queue's first slot is not held up by the others', which may never all end at once.
    const bool is_vacated = without != nullptr && std::ranges::count(without->devices, device) > 0;
    const bool has_place = is_vacated || slots_on_device_[device].size() < capacity_.slots_per_device ||
                           (queue.slots.empty() && queue.shape.gpus > 1);
    return has_place && pool_.fits(device, wanted, is_vacated ? without->holding : Holding(),
                                   claim_against(id, wanted, device));
  });
  auto lease = best_of(std::move(open), queue.shape, [&](std::size_t device) {
    return std::pair(wanted.alone ? 0 : slots_on_device_[device].size(), unlimited - pool_.room(device, {}));
  });
  return lease.empty() ? std::nullopt : std::optional(std::move(lease));
}

// What each of a device's workers can have when all are there. More than that keeps some out.
std::uint64_t Scheduler::fair_share(const Queue& queue) const {
  if (queue.shape.gpus == 0) return unlimited;
  return pool_.capacity(queue.shape.devices[0]) / std::min(capacity_.slots_per_device, capacity_.slots);
}

double Scheduler::critical_seconds() const {
  const auto add = [](double sum, const DeviceSize& device) {
    return sum + static_cast<double>(device.memory);
  };
  const double memory = std::accumulate(capacity_.devices.begin(), capacity_.devices.end(), 0.0, add);
  return critical_share *
         std::max(seconds_left_ / capacity_.slots, memory > 0 ? byte_seconds_left_ / memory : 0);
}

// On a device where nothing runs, making room costs only idle workers. Later it would cost a long wait.
bool Scheduler::keeps_largest_out(const Slot& slot) const {
  const Queue& queue = queues_[slot.queue];
  if (queue.backlog.empty() || slot.devices.size() != 1 || !slot.own.jobs.empty()) return false;
  const Demand& largest = queue.backlog.largest().demand;
  const auto device = slot.devices[0];
  const auto is_idle = [&](SlotId other) {
    const Slot& neighbour = slots_.at(other);
    return neighbour.queue == slot.queue && !neighbour.has_work();
  };
  return largest.bytes > fair_share(queue) && largest.bytes <= pool_.ours_to_use(device) &&
         !fits(slot, largest) && std::ranges::all_of(slots_on_device_[device], is_idle);
}

// While the work that is left is shorter of slots than of memory, a slot leaves its idle neighbours some.
std::uint64_t Scheduler::preferred_size(const Slot& slot, std::uint64_t room) const {
  const Queue& queue = queues_[slot.queue];
  const bool is_short_of_slots = byte_seconds_left_ < seconds_left_ * static_cast<double>(fair_share(queue));
  if (slot.devices.size() != 1 || queue.backlog.empty() || !is_short_of_slots) return room;
  const auto device = slot.devices[0];
  // Room for more than half of a device is rare, and is not to be broken up.
  const auto largest = queue.backlog.largest().demand.bytes;
  if (largest <= room && largest > pool_.capacity(device) / 2) return room;
  const auto idle = std::ranges::count_if(slots_on_device_[device], [&](SlotId other) {
    return &slots_.at(other) != &slot && !slots_.at(other).has_work();
  });
  const auto smallest = queue.backlog.smallest().demand.bytes;
  const auto theirs =
      (smallest - std::min(smallest, pool_.context(device))) * static_cast<std::uint64_t>(idle);
  return std::max(std::min(smallest, room), room - std::min(room, theirs));
}

Appetite Scheduler::appetite_of(const Slot& slot) const {
  const Queue& queue = queues_[slot.queue];
  Appetite appetite{[&](const Demand& demand) { return fits(slot, demand); }, unlimited, fair_share(queue),
                    unlimited, critical_seconds()};
  const bool can_take_claim = claim_ && claim_->queue == slot.queue && fits(slot, claim_->demand);
  const Demand sought = can_take_claim ? claim_->demand : Demand{};
  for (const auto device : slot.devices) {
    appetite.room =
        std::min(appetite.room, pool_.room(device, slot.holding, claim_against(slot.queue, sought, device)));
  }
  appetite.preferred = preferred_size(slot, appetite.room);
  return appetite;
}

void Scheduler::promise(Slot& slot, const Holding& holding) {
  if (holding == slot.holding) return;
  for (const auto device : slot.devices) pool_.exchange(device, slot.holding, holding);
  slot.holding = holding;
}

void Scheduler::measured(SlotId id, std::uint64_t bytes) {
  Slot& slot = slots_.at(id);
  if (!slot.holding) return;
  slot.is_measured = true;
  slot.kept = bytes;
  Demand holding = slot.phase == Phase::running ? slot.running : *slot.holding;
  holding.bytes = slot.phase == Phase::waiting ? bytes : std::max(holding.bytes, bytes);
  promise(slot, holding);
}

std::uint64_t Scheduler::promised(SlotId slot, std::size_t device) const {
  return pool_.amount(device, slots_.at(slot).holding);
}

bool Scheduler::was_crowded(SlotId id) const {
  const Slot& slot = slots_.at(id);
  return std::ranges::any_of(
      slot.devices, [&](std::size_t device) { return pool_.was_shared_since(device, slot.pool_clock); });
}

// The work of the queue that should not wait for memory to come free by chance.
std::optional<Demand> Scheduler::most_pressing(const Queue& queue) const {
  const Lane& lane = lanes_[queue.lane];
  if (lane.dropped || queue.shape.gpus == 0) return std::nullopt;
  if (!queue.orders.empty()) return within_reach(queue, queue.orders.front().demand);
  if (held_ || queue.backlog.empty()) return std::nullopt;
  const auto is_at_work = [&](SlotId slot) { return slots_.at(slot).phase == Phase::running; };
  const Piece& first = queue.backlog.first();
  if (!Backlog::is_urgent(first, critical_seconds()) && std::ranges::any_of(queue.slots, is_at_work)) {
    // Small pieces can keep a large one out for as long as they last, and without history it may be long.
    // Once one has a device, the next ones follow it there.
    const Demand& largest = queue.backlog.largest().demand;
    const auto makes_room = [&](SlotId slot) {
      return slots_.at(slot).running.bytes >= largest.bytes - largest.bytes / 8;
    };
    const bool is_left_behind = queue.backlog.largest().load.unknown > 0 &&
                                largest.bytes > fair_share(queue) && largest.declared <= queue.best_room &&
                                std::ranges::none_of(queue.slots, makes_room);
    return is_left_behind ? std::optional(within_reach(queue, largest)) : std::nullopt;
  }
  for (const Piece* piece : {&first, &queue.backlog.smallest()}) {
    if (piece->demand.declared <= queue.best_room) return within_reach(queue, piece->demand);
  }
  return std::nullopt;
}

// By device, when its running work is expected to have left room for the demand.
std::vector<double> Scheduler::times_of_room(const Demand& demand) const {
  std::vector<std::vector<std::pair<double, std::uint64_t>>> ends(capacity_.devices.size());
  for (const auto& [id, slot] : slots_) {
    for (const auto device : slot.devices)
      ends[device].emplace_back(slot.expected_end, pool_.amount(device, slot.holding));
  }
  std::vector<double> times(ends.size());
  for (std::size_t device = 0; device < ends.size(); ++device) {
    std::ranges::sort(ends[device]);
    auto room = pool_.room(device, {});
    for (const auto& [time, bytes] : ends[device]) {
      if (room >= pool_.amount(device, demand)) break;
      room += bytes;
      times[device] = time;
    }
  }
  return times;
}

void Scheduler::update_claim() {
  if (claim_ && most_pressing(queues_[claim_->queue]) == claim_->demand) return;
  if (std::exchange(claim_, std::nullopt)) ++version_;
  for (QueueId id = 0; id < queues_.size() && !claim_; ++id) {
    const Queue& queue = queues_[id];
    const auto demand = most_pressing(queue);
    if (!demand || (queue.slots.empty() && lease_for(id, *demand))) continue;
    const bool is_small = !demand->alone && demand->bytes <= fair_share(queue);
    const auto will_take_it = [&](SlotId other) {
      const Slot& slot = slots_.at(other);
      const bool needs_new_slot = !queue.orders.empty() && !is_batched(queue) &&
                                  (queue.orders.front().order.worker == WorkerNeed::fresh ||
                                   tool_mode_for(queue.orders.front().order.worker) != ToolMode::usual);
      const bool is_free =
          needs_new_slot ? slot.phase == Phase::starting : is_small || slot.phase != Phase::running;
      return is_free && fits(slot, *demand);
    };
    if (std::ranges::any_of(queue.slots, will_take_it)) continue;
    Devices large_enough;
    std::ranges::copy_if(queue.shape.devices, std::back_inserter(large_enough), [&](std::size_t device) {
      return !pool_.is_retired(device) && pool_.ours_to_use(device) >= demand->bytes;
    });
    const auto times = times_of_room(*demand);
    auto devices = best_of(std::move(large_enough), queue.shape, [&](std::size_t device) {
      const auto is_there = [&](SlotId slot) {
        return std::ranges::count(slots_.at(slot).devices, device) > 0;
      };
      const bool needs_slot = !is_batched(queue) && std::ranges::none_of(queue.slots, is_there);
      return std::pair(needs_slot, times[device]);
    });
    if (devices.empty()) continue;
    claim_ = Claim{id, *demand, std::move(devices)};
    ++version_;
  }
}

Stranded Scheduler::take_stranded(double now) {
  Stranded stranded;
  for (Queue& queue : queues_) {
    const Shape& shape = queue.shape;
    if (queue.most_declared <= queue.best_room && queue.best_room > 0) {
      queue.short_of_room_since.reset();
      continue;
    }
    const auto answers = [&](std::size_t device) { return !pool_.is_retired(device); };
    const bool has_devices =
        std::cmp_greater_equal(std::ranges::count_if(shape.devices, answers), shape.gpus) &&
        (!shape.anchor || answers(*shape.anchor));
    // While our own tests run, the memory that seems to be another program's may be theirs.
    const bool any_running =
        std::ranges::any_of(slots_, [](const auto& entry) { return entry.second.phase == Phase::running; });
    if (any_running || !queue.short_of_room_since) queue.short_of_room_since = now;
    if (has_devices &&
        (queue.most_declared <= queue.best_room || now < *queue.short_of_room_since + capacity_.patience))
      continue;

    std::vector<JobId> kept;
    for (const JobId job : take_back(queue)) {
      (has_devices && jobs_[job].demand.declared <= queue.best_room ? kept : stranded.jobs).push_back(job);
    }
    add(kept);
    if (has_devices) continue;
    for (auto& [order, demand] : std::exchange(queue.orders, {})) {
      if (order.trial == 0) std::ranges::copy(order.jobs, std::back_inserter(stranded.jobs));
      if (order.trial != 0) stranded.trials.push_back(std::move(order));
    }
  }
  return stranded;
}

}  // namespace testbay
