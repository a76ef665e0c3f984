#include "schedule/placement.hpp"

#include <algorithm>
#include <iterator>
#include <tuple>
#include <utility>

#include "model/invariant.hpp"
#include "os/explain.hpp"
#include "text/units.hpp"

namespace testbay {
namespace {

bool is_among(const Devices& devices, std::size_t device) { return std::ranges::count(devices, device) > 0; }

// The anchor, if there is one, and the others with the lowest scores. Empty if there are too few.
template <class Score>
Devices best_of(Devices devices, const Shape& shape, const Score& score) {
  if (devices.size() < shape.gpus || (shape.anchor && !is_among(devices, *shape.anchor))) return {};
  const auto chosen = devices.begin() + shape.gpus;
  std::ranges::partial_sort(devices, chosen, {}, [&](std::size_t device) {
    return std::tuple(device != shape.anchor, score(device), device);
  });
  devices.erase(chosen, devices.end());
  std::sort(devices.begin() + (shape.anchor ? 1 : 0), devices.end());
  return devices;
}

}  // namespace

Placement::Placement(const Queues& queues)
    : queues_(queues), pool_(queues.capacity().devices), slots_(queues.capacity().devices.size()) {}

void Placement::survey_new_queues() {
  while (best_rooms_.size() < queues_.size()) {
    const Shape& shape = queues_[best_rooms_.size()].shape;
    const auto lack = [&](std::size_t device) { return unlimited_bytes - pool_.ours_to_use(device); };
    std::uint64_t& room = best_rooms_.emplace_back(unlimited_bytes);
    for (const auto device : best_of(shape.devices, shape, lack))
      room = std::min(room, pool_.ours_to_use(device));
  }
}

void Placement::survey_all() {
  best_rooms_.clear();
  survey_new_queues();
}

void Placement::set_foreign(std::size_t device, std::uint64_t bytes) {
  const auto before = pool_.ours_to_use(device);
  pool_.set_foreign(device, bytes);
  if (pool_.ours_to_use(device) != before) survey_all();
}

void Placement::retire_device(std::size_t device) {
  pool_.retire(device);
  survey_all();
  claim_.reset();
}

bool Placement::has_devices(const Queue& queue) const {
  const auto answers = [&](std::size_t device) { return !pool_.is_retired(device); };
  return std::cmp_greater_equal(std::ranges::count_if(queue.shape.devices, answers), queue.shape.gpus) &&
         (!queue.shape.anchor || answers(*queue.shape.anchor));
}

Demand Placement::within_reach(QueueId id, Demand demand) const {
  const Shape& shape = queues_[id].shape;
  if (shape.gpus == 0 || std::max(demand.bytes, pool_.context(shape.devices[0])) <= best_rooms_[id])
    return demand;
  return {demand.declared, demand.declared, true};
}

// What has to stay free on the device, unless this is the work that it is kept for.
Holding Placement::claim_against(QueueId queue, const Demand& demand, std::size_t device) const {
  if (!claim_ || !is_among(claim_->devices, device)) return {};
  const bool is_claimant = queue == claim_->queue &&
                           (demand.alone || (!claim_->demand.alone && demand.bytes >= claim_->demand.bytes));
  return is_claimant ? Holding() : claim_->demand;
}

std::optional<Devices> Placement::lease_for(QueueId id, const Demand& demand, std::optional<SlotId> without,
                                            const std::set<SlotId>& leaving) const {
  const Queue& queue = queues_[id];
  if (queue.shape.gpus == 0) return Devices{};
  const Demand wanted = within_reach(id, demand);
  Devices open;
  std::ranges::copy_if(queue.shape.devices, std::back_inserter(open), [&](std::size_t device) {
    const bool is_vacated = without && is_among(leases_[*without].devices, device);
    const auto staying =
        std::ranges::count_if(slots_[device], [&](SlotId slot) { return !leaving.contains(slot); });
    // The first slot of a queue for several GPUs is let in, since the other slots may never all end at once.
    const bool has_place = is_vacated || std::cmp_less(staying, queues_.capacity().slots_per_device) ||
                           (queue.slots.empty() && queue.shape.gpus > 1);
    return has_place && pool_.fits(device, wanted, is_vacated ? leases_[*without].holding : Holding(),
                                   claim_against(id, wanted, device));
  });
  auto lease = best_of(std::move(open), queue.shape, [&](std::size_t device) {
    return std::pair(wanted.alone ? 0 : slots_[device].size(), unlimited_bytes - pool_.room(device, {}));
  });
  return lease.empty() ? std::nullopt : std::optional(std::move(lease));
}

void Placement::promise(Lease& lease, const Holding& holding) {
  if (holding == lease.holding) return;
  for (const auto device : lease.devices) pool_.exchange(device, lease.holding, holding);
  lease.holding = holding;
}

// Its memory is promised from the start, or several slots would start for the same room.
void Placement::open(SlotId slot, Devices devices, const Demand& demand) {
  invariant(slot == leases_.size(), "each slot has one lease");
  invariant(devices.size() == queues_[queues_.slot(slot).queue].shape.gpus, "a slot gets all its devices");
  for (const auto device : devices) slots_[device].push_back(slot);
  leases_.emplace_back().devices = std::move(devices);
  promise_to_next_worker(slot, demand);
}

void Placement::promise_to_next_worker(SlotId slot, const Demand& demand) {
  leases_[slot].outranks_claims = true;
  promise(leases_[slot], within_reach(queues_.slot(slot).queue, demand));
}

void Placement::begin(SlotId slot, Demand demand, double expected_end) {
  Lease& lease = leases_[slot];
  lease.running = demand = within_reach(queues_.slot(slot).queue, demand);
  // Allocators cache, so a worker is taken to keep what it had unless it is seen to let go.
  if (!lease.is_measured) lease.kept = std::max(lease.kept, demand.bytes);
  demand.bytes = std::max(demand.bytes, lease.kept);
  promise(lease, demand);
  lease.pool_clock = pool_.clock();
  lease.outranks_claims = false;
  lease.expected_end = expected_end;
}

void Placement::rest(SlotId slot, bool has_worker) {
  Lease& lease = leases_[slot];
  lease.outranks_claims = false;
  promise(lease, has_worker ? Demand{lease.kept, 0, false} : Holding());
}

void Placement::forget_worker(SlotId slot, bool has_new_one) {
  leases_[slot].kept = 0;
  if (!has_new_one) leases_[slot].is_measured = false;
}

void Placement::close(SlotId slot) {
  end_promise(slot);
  for (const auto device : std::exchange(leases_[slot].devices, {})) std::erase(slots_[device], slot);
}

void Placement::measured(SlotId slot, std::uint64_t bytes) {
  Lease& lease = leases_[slot];
  if (!lease.holding) return;
  lease.is_measured = true;
  lease.kept = bytes;
  const SlotPhase phase = queues_.slot(slot).phase;
  Demand holding = phase == SlotPhase::running ? lease.running : *lease.holding;
  holding.bytes = phase == SlotPhase::waiting ? bytes : std::max(holding.bytes, bytes);
  promise(lease, holding);
}

std::uint64_t Placement::promised(SlotId slot, std::size_t device) const {
  return pool_.amount(device, leases_[slot].holding);
}

bool Placement::fits(SlotId slot, const Demand& demand) const {
  const Lease& lease = leases_[slot];
  const QueueId queue = queues_.slot(slot).queue;
  const Demand wanted = within_reach(queue, demand);
  const Demand held{std::max(wanted.bytes, lease.kept), wanted.declared, wanted.alone};
  return std::ranges::all_of(lease.devices, [&](std::size_t device) {
    const bool is_promised =
        lease.outranks_claims && pool_.amount(device, wanted) <= pool_.amount(device, lease.holding);
    return pool_.fits(device, held.bytes > pool_.capacity(device) ? wanted : held, lease.holding,
                      is_promised ? Holding() : claim_against(queue, wanted, device));
  });
}

// If the remaining work is limited by slots and not by memory, a slot leaves room for its idle neighbours.
std::uint64_t Placement::preferred_size(SlotId slot, std::uint64_t room) const {
  const Queue& queue = queues_[queues_.slot(slot).queue];
  const bool is_short_of_slots =
      queues_.byte_seconds_left() < queues_.seconds_left() * static_cast<double>(queue.fair_share);
  if (devices(slot).size() != 1 || queue.backlog.empty() || !is_short_of_slots) return room;
  const auto device = devices(slot)[0];
  // Room for more than half of a device is rare, and is not to be broken up.
  const auto largest = queue.backlog.largest().demand.bytes;
  if (largest <= room && largest > pool_.capacity(device) / 2) return room;
  const auto idle = std::ranges::count_if(
      slots_[device], [&](SlotId other) { return other != slot && !queues_.slot(other).has_work(); });
  const auto smallest = queue.backlog.smallest().demand.bytes;
  const auto theirs =
      (smallest - std::min(smallest, pool_.context(device))) * static_cast<std::uint64_t>(idle);
  return std::max(std::min(smallest, room), room - std::min(room, theirs));
}

PieceFilter Placement::filter_for(SlotId slot) const {
  const QueueId queue = queues_.slot(slot).queue;
  PieceFilter filter{[this, slot](const Demand& demand) { return fits(slot, demand); }, unlimited_bytes,
                     queues_[queue].fair_share, unlimited_bytes, queues_.critical_seconds()};
  const bool can_take_claim = claim_ && claim_->queue == queue && fits(slot, claim_->demand);
  const Demand sought = can_take_claim ? claim_->demand : Demand{};
  for (const auto device : devices(slot))
    filter.room = std::min(filter.room,
                           pool_.room(device, leases_[slot].holding, claim_against(queue, sought, device)));
  filter.preferred = preferred_size(slot, filter.room);
  return filter;
}

bool Placement::was_crowded(SlotId slot) const {
  return std::ranges::any_of(devices(slot), [&](std::size_t device) {
    return pool_.was_shared_since(device, leases_[slot].pool_clock);
  });
}

bool Placement::is_on_full_device(SlotId slot) const {
  return std::ranges::any_of(devices(slot), [&](std::size_t device) {
    return slots_[device].size() >= queues_.capacity().slots_per_device;
  });
}

bool Placement::is_too_small(SlotId slot) const {
  const QueueId id = queues_.slot(slot).queue;
  const Queue& queue = queues_[id];
  return std::ranges::any_of(devices(slot), [&](std::size_t device) {
    return pool_.is_retired(device) ||
           (queue.pending.empty() && !queue.backlog.empty() &&
            within_reach(id, queue.backlog.smallest().demand).bytes > pool_.capacity(device));
  });
}

// On a device where nothing runs, making room costs only idle workers. Later it would cost a long wait.
bool Placement::keeps_largest_out(SlotId id) const {
  const SlotWork& slot = queues_.slot(id);
  const Queue& queue = queues_[slot.queue];
  if (queue.backlog.empty() || devices(id).size() != 1 || !slot.own.jobs.empty()) return false;
  const Demand& largest = queue.backlog.largest().demand;
  const auto device = devices(id)[0];
  if (claim_against(slot.queue, largest, device))
    return false;  // then it is not the workers that keep it out
  const auto is_idle = [&](SlotId other) {
    return queues_.slot(other).queue == slot.queue && !queues_.slot(other).has_work();
  };
  return largest.bytes > queue.fair_share && largest.bytes <= pool_.ours_to_use(device) &&
         !fits(id, largest) && std::ranges::all_of(slots_[device], is_idle);
}

bool Placement::is_in_the_way(SlotId slot) const {
  const Backlog& backlog = queues_[queues_.slot(slot).queue].backlog;
  return std::ranges::any_of(devices(slot), [&](std::size_t device) {
    if (claim_ && is_among(claim_->devices, device)) return true;
    if (backlog.empty()) return false;
    // Idle workers' contexts alone can be what keeps the largest piece out.
    const Demand& largest = backlog.largest().demand;
    const auto contexts = slots_[device].size() * pool_.context(device);
    return leases_[slot].kept > 2 * pool_.context(device) || largest.alone ||
           largest.bytes + contexts > pool_.ours_to_use(device);
  });
}

std::uint64_t Placement::version(SlotId slot) const {
  std::uint64_t version = claims_changed_;
  for (const auto device : devices(slot)) version += pool_.version(device);
  return version;
}

// The work of the queue that should not wait for memory to come free by chance.
std::optional<Demand> Placement::most_pressing(QueueId id) const {
  const Queue& queue = queues_[id];
  if (queues_.lane(queue.lane).dropped || queue.shape.gpus == 0) return std::nullopt;
  if (!queue.pending.empty()) return within_reach(id, queue.pending.front().demand);
  if (queues_.is_held() || queue.backlog.empty()) return std::nullopt;
  const Piece& first = queue.backlog.first();
  if (!Backlog::is_urgent(first, queues_.critical_seconds()) &&
      queues_.any_slot(queue, [](const SlotWork& slot) { return slot.phase == SlotPhase::running; })) {
    // Small pieces can keep a large one out for as long as they last, and without history it may be long.
    // Once one has a device, the next ones follow it there.
    const Demand& largest = queue.backlog.largest().demand;
    const auto makes_room = [&](SlotId slot) {
      return leases_[slot].running.bytes >= largest.bytes - largest.bytes / 8;
    };
    const bool is_left_behind = queue.backlog.largest().load.unknown > 0 &&
                                largest.bytes > queue.fair_share && largest.declared <= best_rooms_[id] &&
                                std::ranges::none_of(queue.slots, makes_room);
    return is_left_behind ? std::optional(within_reach(id, largest)) : std::nullopt;
  }
  for (const Piece* piece : {&first, &queue.backlog.smallest()}) {
    if (piece->demand.declared <= best_rooms_[id]) return within_reach(id, piece->demand);
  }
  return std::nullopt;
}

// Whether a slot will take the queue's most pressing work soon, without a claim.
bool Placement::will_get_room(QueueId id, const Demand& demand) const {
  const Queue& queue = queues_[id];
  if (queue.slots.empty()) return lease_for(id, demand).has_value();
  const bool is_small = !demand.alone && demand.bytes <= queue.fair_share;
  const bool needs_new_slot =
      !queue.pending.empty() && queue.needs_new_slot(queue.pending.front().assignment);
  return std::ranges::any_of(queue.slots, [&](SlotId other) {
    const SlotWork& slot = queues_.slot(other);
    const bool is_free =
        needs_new_slot ? slot.phase == SlotPhase::starting : is_small || slot.phase != SlotPhase::running;
    return is_free && fits(other, demand);
  });
}

// The devices whose running work is expected to leave room for the demand first.
Devices Placement::soonest_free(const Queue& queue, const Demand& demand) const {
  Devices large_enough;
  std::vector<std::pair<bool, double>> scores(slots_.size());
  for (const auto device : queue.shape.devices) {
    if (pool_.is_retired(device) || pool_.ours_to_use(device) < demand.bytes) continue;
    large_enough.push_back(device);
    std::vector<std::pair<double, std::uint64_t>> ends;
    for (const SlotId slot : slots_[device])
      ends.emplace_back(leases_[slot].expected_end, promised(slot, device));
    std::ranges::sort(ends);
    auto& [needs_slot, free_at] = scores[device];
    auto room = pool_.room(device, {});
    for (const auto& [time, bytes] : ends) {
      if (room >= pool_.amount(device, demand)) break;
      room += bytes;
      free_at = time;
    }
    needs_slot = !queue.batched && std::ranges::none_of(queue.slots, [&](SlotId slot) {
      return is_among(devices(slot), device);
    });
  }
  return best_of(std::move(large_enough), queue.shape, [&](std::size_t device) { return scores[device]; });
}

void Placement::update_claim() {
  if (claim_ && most_pressing(claim_->queue) == claim_->demand) return;
  if (std::exchange(claim_, std::nullopt)) ++claims_changed_;
  for (QueueId id = 0; id < queues_.size() && !claim_; ++id) {
    const auto demand = most_pressing(id);
    if (!demand || will_get_room(id, *demand)) continue;
    Devices devices = soonest_free(queues_[id], *demand);
    if (devices.empty()) continue;
    explain([&] {
      return queues_.lane(queues_[id].lane).needs.name + " claims " +
             (demand->alone ? "all" : format_size(demand->bytes)) + " of device " +
             std::to_string(devices[0]) + ": its most urgent work has no room";
    });
    claim_ = Claim{id, *demand, std::move(devices)};
    ++claims_changed_;
  }
}

}  // namespace testbay
