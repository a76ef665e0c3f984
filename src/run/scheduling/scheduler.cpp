// What a slot does next.
#include "run/scheduling/scheduler.hpp"

#include <algorithm>
#include <utility>

namespace testbay {
namespace {

using Worker = Readiness::Worker;

constexpr double shortest_part = least_seconds_to_split / 2;
// History has the times of tests whose kernels the earlier ones had loaded, which a thief has yet to do.
constexpr double warmups_to_save = 2;
constexpr std::size_t first_batch = 8;
// Without history, a piece is probed if it has this many jobs. The other pieces' times stand in for all but
// long ones.
constexpr std::size_t least_to_probe_first = 8;
constexpr std::size_t least_to_probe = 101;
// A shorter time says more of the machine's load than of the tests.
constexpr double shortest_probe = 0.25;
constexpr double doubt_of_short_probe = 10;
constexpr double longest_batch = 30;
// Estimates change with time alone, so a slot that waits looks again now and then.
constexpr double look_again_after = 0.2;

}  // namespace

Decision Scheduler::next(SlotId id, const Readiness& readiness, double now) {
  Slot& slot = slots_.at(id);
  Queue& queue = queues_[slot.queue];
  Lane& lane = lanes_[queue.lane];
  const bool nothing_is_new =
      slot.waited_at_version == version_for(slot) && now < slot.since + look_again_after;
  if (slot.phase == Phase::waiting && nothing_is_new && !slot.must_end_worker) return Move::wait;
  if (slot.phase == Phase::waiting) slot.since = now;
  if (slot.phase == Phase::starting) {
    lane.pace.slot_started_in(now - std::exchange(slot.since, now));
    slot.phase = Phase::idle;
  }
  if (readiness.worker == Worker::none || is_batched(queue)) slot.kept = 0;
  if (readiness.worker == Worker::none) slot.is_measured = false;
  if (readiness.worker != Worker::used) slot.must_end_worker = false;
  if (readiness.worker == Worker::used && slot.must_end_worker) return end_worker(slot);

  const auto waiting = order_for(slot, readiness);
  const bool has_order = waiting != queue.orders.end();
  if (has_order && readiness.worker == Worker::clean) {
    if (waiting->order.worker == WorkerNeed::forked && !readiness.forked && readiness.can_fork)
      return end_worker(slot);
    auto [order, demand] = std::move(*waiting);
    queue.orders.erase(waiting);
    ++version_;
    order.ends_worker = true;
    return begin(slot, std::move(order), demand, now);
  }
  const bool steps_aside = !has_order && !is_batched(queue) && keeps_largest_out(slot);
  if (steps_aside && readiness.worker != Worker::none) return end_worker(slot);
  const bool has_work = !steps_aside && !held_ && slot.tool_mode == ToolMode::usual && find_work(slot, now);
  if (!has_work && !has_order) return rest(slot, readiness, now);
  if (readiness.worker == Worker::none) {
    slot.phase = Phase::idle;
    slot.entitled = true;
    promise(slot, within_reach(queue, has_order ? waiting->demand : slot.own.demand));
    return Move::fork;
  }
  // A warm worker is given up for a trial only when it has nothing else to do.
  if (!has_work) return end_worker(slot);

  const Demand demand = next_demand(slot);
  Order order;
  if (is_batched(queue)) {
    order = needs_probe(slot, slot.own) ? take_probe(slot, now) : take_batch(slot, now);
  } else {
    if (!slot.own.began_at) slot.own.began_at = now;
    order.jobs = {slot.own.pop(jobs_)};
  }
  for (const JobId job : order.jobs) count(queue, jobs_[job], false);
  order.jobs.insert(order.jobs.end(), order.repeated.begin(), order.repeated.end());
  std::ranges::sort(order.jobs);
  const Isolation isolation = queue.shape.isolation;
  order.ends_worker = isolation == Isolation::test ||
                      (isolation == Isolation::file && slot.own.jobs.empty()) || queue.load.jobs == 0;
  return begin(slot, std::move(order), demand, now);
}

std::deque<Scheduler::WaitingOrder>::iterator Scheduler::order_for(const Slot& slot,
                                                                   const Readiness& readiness) {
  Queue& queue = queues_[slot.queue];
  const auto first = [&](const auto& suits) {
    return std::ranges::find_if(queue.orders, [&](const WaitingOrder& waiting) {
      return suits(waiting.order.worker) && fits(slot, waiting.demand);
    });
  };
  if (is_batched(queue)) return first([](WorkerNeed) { return true; });
  if (slot.tool_mode != ToolMode::usual)
    return first([&](WorkerNeed worker) { return tool_mode_for(worker) == slot.tool_mode; });
  if (readiness.worker == Worker::clean && !readiness.forked) {
    const auto fresh = first([](WorkerNeed worker) { return worker == WorkerNeed::fresh; });
    if (fresh != queue.orders.end()) return fresh;
  }
  return first([](WorkerNeed worker) {
    return worker != WorkerNeed::fresh && tool_mode_for(worker) == ToolMode::usual;
  });
}

// A small piece is promised memory a job at a time, and goes back if its next one has no room.
const Demand& Scheduler::next_demand(const Slot& slot) const {
  const Queue& queue = queues_[slot.queue];
  const bool at_once = slot.own.whole || is_batched(queue) || slot.own.demand.bytes > fair_share(queue);
  return at_once ? slot.own.demand : jobs_[slot.own.jobs.front()].demand;
}

// Leaves the slot's next jobs in its `own`.
bool Scheduler::find_work(Slot& slot, double now) {
  Queue& queue = queues_[slot.queue];
  if (!slot.own.jobs.empty() && fits(slot, next_demand(slot))) return true;
  give_back_own(slot);
  // Work for several GPUs would otherwise wait for a free slot until all the rest is done.
  if (queue.load.jobs == 0 ||
      (slot.warm && capacity_.slots > 1 && make_way(slot, std::max(1U, queue.shape.gpus) + 1)))
    return false;
  // A worker that has yet to make its context is no help with work that the others will finish meanwhile.
  const Lane& lane = lanes_[queue.lane];
  if (!slot.warm && !is_batched(queue) && lane.needs.warmup > 0) {
    const auto running =
        std::ranges::count(queue.slots, Phase::running, [&](SlotId other) { return slots_.at(other).phase; });
    if (queue.load.estimate(mean_seconds(queue, now)) < lane.needs.warmup * static_cast<double>(running))
      return false;
  }
  const auto piece = queue.backlog.choose(appetite_of(slot));
  if (piece) slot.own = queue.backlog.take(*piece);
  return piece || (!is_batched(queue) && steal(slot, now));
}

bool Scheduler::steal(Slot& slot, double now) {
  const Queue& queue = queues_[slot.queue];
  const double mean = mean_seconds(queue, now);
  const auto spare = [&](SlotId id) {
    const Piece& piece = slots_.at(id).own;
    // Without history, a few jobs say too little of many, so the file has to have shown that it takes a
    // while.
    const bool may_be_quick =
        piece.load.seconds < least_seconds_to_split && now < piece.began_at.value_or(now) + shortest_part;
    return piece.whole || may_be_quick || piece.jobs.empty() || !fits(slot, piece.demand)
               ? 0
               : piece.load.estimate(mean);
  };
  const SlotId longest = *std::ranges::max_element(queue.slots, {}, spare);
  if (spare(longest) < least_seconds_to_split) return false;
  Slot& victim = slots_.at(longest);
  // Half of what it has left, counting the job that it is running.
  const double share = (spare(longest) + (victim.phase == Phase::running ? mean : 0)) / 2;
  auto tail = victim.own.jobs.end();
  double seconds = 0;
  while (tail != victim.own.jobs.begin()) {
    const double more = jobs_[*(tail - 1)].seconds.value_or(mean);
    const bool is_first = tail == victim.own.jobs.end() && victim.phase == Phase::running;
    if (seconds + more > share * 1.001 && !is_first) break;
    seconds += more;
    --tail;
  }
  const double warmup = victim.own.load.unknown == 0 ? lanes_[queue.lane].needs.warmup : 0;
  if (seconds < std::max(shortest_part, warmups_to_save * warmup)) return false;
  for (auto job = tail; job != victim.own.jobs.end(); ++job) {
    slot.own.push(jobs_[*job]);
    victim.own.load.remove(jobs_[*job]);
  }
  victim.own.jobs.erase_from(tail);
  slot.own.began_at = victim.own.began_at;
  return true;
}

bool Scheduler::needs_probe(const Slot& slot, const Piece& piece) const {
  const Queue& queue = queues_[slot.queue];
  if (piece.whole || piece.seconds_each || most_slots(queue) == 1 || queue.shape.isolation == Isolation::test)
    return false;
  return piece.load.unknown >=
         (lanes_[queue.lane].pace.jobs_seen() == 0 ? least_to_probe_first : least_to_probe);
}

// The rest of the piece stays with the slot until `follow_probe` knows how long it will take.
Order Scheduler::take_probe(Slot& slot, double now) {
  Piece& own = slot.own;
  const std::size_t size = std::min(first_batch, own.load.jobs / (2 * most_slots(queues_[slot.queue])) + 1);
  while (own.head.size() < size) own.head.push_back(own.pop(jobs_));
  own.whole = true;
  slot.probing_since = now;
  return {Purpose::ordinary, WorkerNeed::any, own.head};
}

void Scheduler::follow_probe(Slot& slot, double now, bool has_ended) {
  if (!slot.probing_since) return;
  Piece& own = slot.own;
  const double seconds =
      std::max(0.0, now - *slot.probing_since - lanes_[queues_[slot.queue].lane].needs.warmup);
  if (!has_ended && (slot.begun == 0 || seconds < shortest_probe)) return;
  own.seconds_each = seconds / static_cast<double>(std::max<std::size_t>(1, slot.begun));
  const double doubt = seconds < shortest_probe ? doubt_of_short_probe : 1;
  const bool is_slow = own.load.estimate(*own.seconds_each) >= doubt * least_seconds_to_split;
  if (!is_slow && !has_ended) return;
  slot.probing_since.reset();
  // A head that did not get to its end has gone back to the queue.
  if (is_slow || slot.begun < own.head.size()) own.head.clear();
  own.whole = !is_slow;
  if (is_slow) give_back_own(slot);
}

// A batch cannot be taken back, so it grows with what is known of the tests: from a few, to a share of
// what is left, to all of it if starting another process would take longer.
Order Scheduler::take_batch(Slot& slot, double now) {
  Queue& queue = queues_[slot.queue];
  const Pace& pace = lanes_[queue.lane].pace;
  const double mean = std::max(mean_seconds(queue, now), 1e-6);
  const unsigned slots = most_slots(queue);
  const double shares = 2.0 * slots;
  double seconds =
      std::max(std::min(queue.load.estimate(mean) / shares, longest_batch), 4 * pace.cost_of_process());
  auto unknown = static_cast<std::size_t>(static_cast<double>(queue.load.unknown) / shares) + 1;
  unknown = pace.jobs_seen() == 0 ? std::min(unknown, first_batch) : std::max(unknown, 4 * pace.jobs_seen());
  if (slots == 1) {
    seconds = std::numeric_limits<double>::infinity();
    unknown = queue.load.jobs;
  }

  // Later pieces have to do with what the first was promised.
  const Demand promised = slot.own.demand;
  Appetite appetite{
      [&](const Demand& more) { return more.alone == promised.alone && more.bytes <= promised.bytes; },
      promised.bytes, promised.bytes, promised.bytes, critical_seconds()};
  const bool failures_first = slot.own.failed_before;
  Order order;
  Load taken;
  const auto is_full = [&] { return taken.estimate(mean) >= seconds || taken.unknown >= unknown; };
  double seconds_taken = 0;  // by the best estimate for each piece
  for (;;) {
    const double each = slot.own.seconds_each.value_or(mean);
    std::ranges::copy(std::exchange(slot.own.head, {}), std::back_inserter(order.repeated));
    order.jobs.push_back(slot.own.pop(jobs_));
    taken.add(jobs_[order.jobs.back()]);
    seconds_taken += jobs_[order.jobs.back()].seconds.value_or(each);
    if (queue.shape.isolation == Isolation::test) break;
    if (!slot.own.jobs.empty()) {
      const bool pays =
          seconds_taken >= shortest_part && slot.own.load.estimate(each) >= least_seconds_to_split;
      if (is_full() && !slot.own.whole && pays) break;
      continue;
    }
    // The program runs its tests in its own order, so what failed before gets a batch ahead of the rest.
    if (is_full() || queue.shape.isolation == Isolation::file || queue.backlog.empty()) break;
    if (failures_first && !queue.backlog.first().failed_before) break;
    const auto next = queue.backlog.choose(appetite);
    if (!next) break;
    slot.own = queue.backlog.take(*next);
    // A program runs a test once, so a batch has jobs of one round.
    if (jobs_[slot.own.jobs.front()].round != jobs_[order.jobs[0]].round || needs_probe(slot, slot.own))
      break;
  }
  give_back_own(slot);
  std::ranges::sort(order.repeated);
  return order;
}

Order Scheduler::begin(Slot& slot, Order order, Demand demand, double now) {
  const Queue& queue = queues_[slot.queue];
  Lane& lane = lanes_[queue.lane];
  if (slot.phase == Phase::idle) lane.pace.add_overhead(now - slot.since);
  if (is_batched(queue)) slot.warm = false;
  slot.running = demand = within_reach(queue, demand);
  // Unless it is seen to let go, a worker is taken to keep what it had: allocators cache.
  if (!slot.is_measured) slot.kept = std::max(slot.kept, demand.bytes);
  demand.bytes = std::max(demand.bytes, slot.kept);
  promise(slot, demand);
  slot.pool_clock = pool_.clock();
  slot.must_end_worker = order.ends_worker;
  slot.entitled = false;
  slot.phase = Phase::running;
  slot.since = now;
  slot.begun = 0;
  slot.expected_end = now;
  for (const JobId job : order.jobs) slot.expected_end += jobs_[job].seconds.value_or(lane.pace.mean());
  return order;
}

// A Python slot with nothing to do stays while there is work that it may yet share, unless its place is
// wanted.
Move Scheduler::rest(Slot& slot, const Readiness& readiness, double now) {
  slot.entitled = false;
  const Queue& queue = queues_[slot.queue];
  const bool has_prospect =
      std::ranges::any_of(queue.orders,
                          [&](const WaitingOrder& waiting) {
                            return waiting.order.worker != WorkerNeed::fresh &&
                                   tool_mode_for(waiting.order.worker) == slot.tool_mode;
                          }) ||
      (slot.tool_mode == ToolMode::usual && queue.load.jobs > 0);
  const auto is_too_small = [&](std::size_t device) {
    return pool_.is_retired(device) ||
           (queue.orders.empty() && !queue.backlog.empty() &&
            within_reach(queue, queue.backlog.smallest().demand).bytes > pool_.capacity(device));
  };
  if (is_batched(queue) || !has_prospect || std::ranges::any_of(slot.devices, is_too_small))
    return Move::close;
  if (make_way(slot, 0)) return Move::close;
  if (readiness.worker != Worker::none) {
    const auto is_in_the_way = [&](std::size_t device) {
      if (claim_ && std::ranges::count(claim_->devices, device) > 0) return true;
      if (queue.backlog.empty()) return false;
      // Idle workers' contexts alone can be what keeps the largest piece out.
      const Demand& largest = queue.backlog.largest().demand;
      const auto contexts = slots_on_device_[device].size() * pool_.context(device);
      return slot.kept > 2 * pool_.context(device) || largest.alone ||
             largest.bytes + contexts > pool_.ours_to_use(device);
    };
    if (std::ranges::any_of(slot.devices, is_in_the_way)) return end_worker(slot);
  }
  promise(slot, readiness.worker == Worker::none ? Holding() : Demand{slot.kept, 0, false});
  slot.phase = Phase::waiting;
  slot.since = now;
  slot.waited_at_version = version_for(slot);
  return Move::wait;
}

std::uint64_t Scheduler::version_for(const Slot& slot) const {
  std::uint64_t version = version_;
  for (const auto device : slot.devices) version += pool_.version(device);
  return version;
}

Move Scheduler::end_worker(Slot& slot) {
  slot.phase = Phase::idle;
  return Move::end_worker;
}

void Scheduler::give_back_own(Slot& slot) {
  if (std::exchange(slot.probing_since, std::nullopt)) slot.own.head.clear();
  Piece own = std::exchange(slot.own, {});
  if (own.jobs.empty()) return;
  std::vector<Piece> pieces;
  pieces.push_back(std::move(own));
  ++version_;
  queues_[slot.queue].backlog.add(std::move(pieces));
}

void Scheduler::sample(Slot& slot, double now) {
  Pace& pace = lanes_[queues_[slot.queue].lane].pace;
  pace.add_job(pace.telling_part(now - std::exchange(slot.since, now), !std::exchange(slot.warm, true)));
}

void Scheduler::job_began(SlotId id, double now) {
  Slot& slot = slots_.at(id);
  if (slot.begun == 0 && slot.probing_since) slot.probing_since = now;
  if (slot.begun++ > 0) sample(slot, now);
}

void Scheduler::order_done(SlotId id, double now) {
  Slot& slot = slots_.at(id);
  sample(slot, now);
  follow_probe(slot, now, true);
  slot.running = {};
  if (slot.phase == Phase::running) slot.phase = Phase::idle;
}

void Scheduler::closing(SlotId id) {
  Slot& slot = slots_.at(id);
  if (std::exchange(slot.phase, Phase::closing) == Phase::closing) return;
  std::erase(queues_[slot.queue].slots, id);
  give_back_own(slot);
}

void Scheduler::closed(SlotId id) {
  closing(id);
  Slot& slot = slots_.at(id);
  promise(slot, {});
  for (const auto device : slot.devices) std::erase(slots_on_device_[device], id);
  --slots_in_group_[lanes_[queues_[slot.queue].lane].needs.group];
  slots_.erase(id);
  ++version_;
}

}  // namespace testbay
