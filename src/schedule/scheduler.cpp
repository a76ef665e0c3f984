#include "schedule/scheduler.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "model/invariant.hpp"
#include "os/explain.hpp"

namespace testbay {
namespace {

using Worker = Readiness::Worker;

// Estimates change with time alone, so a slot that waits looks again now and then.
constexpr double look_again_after = 0.2;

Move close_slot(SlotId id, const char* reason) {
  explain([&] { return fmt::format("slot {} closes: {}", id, reason); });
  return Move::close;
}

const char* reason_to_choose(const Piece& piece, const PieceFilter& filter) {
  if (piece.failed_before) return "it has a test that failed last time";
  if (piece.demand.alone) return "it needs a GPU to itself, which is cheapest early";
  if (piece.demand.bytes > filter.large) return "it is the largest that fits in its GPU memory";
  return piece.load.seconds > 0 ? "it is the longest that fits" : "it is the next that fits";
}

}  // namespace

void Scheduler::add_lane(const LaneNeeds& needs) {
  queues_.add_lane(needs);
  placement_.survey_new_queues();
}

void Scheduler::add(const std::vector<JobId>& jobs) {
  queues_.add(jobs);
  placement_.survey_new_queues();
}

void Scheduler::add(Assignment assignment) {
  queues_.add(std::move(assignment));
  placement_.survey_new_queues();
}

std::vector<JobId> Scheduler::drop(LaneId lane) {
  queues_.lane(lane).dropped = true;
  std::vector<JobId> jobs;
  for (QueueId id = 0; id < queues_.size(); ++id) {
    if (queues_[id].lane != lane) continue;
    std::ranges::copy(queues_.take_load(queues_[id]), std::back_inserter(jobs));
    for (const Assignment& assignment : queues_.take_assignments(queues_[id])) {
      if (assignment.trial == 0) std::ranges::copy(assignment.jobs, std::back_inserter(jobs));
    }
  }
  return jobs;
}

bool Scheduler::has_work(LaneId lane) const {
  for (QueueId id = 0; id < queues_.size(); ++id) {
    if (queues_[id].lane == lane && queues_.has_work(queues_[id])) return true;
  }
  return !refused_trials_.empty();
}

std::optional<SlotStart> Scheduler::next_start(double now) {
  for (const SlotId id : queues_.live_slots()) splitter_.follow_probe(queues_.slot(id), now, false);
  placement_.update_claim();
  const auto request = starter_.next(now);
  if (!request) return std::nullopt;
  Queue& queue = queues_[request->queue];
  const SlotId id = queues_.open_slot(request->queue, request->tool_mode, now);
  placement_.open(id, request->devices, request->demand);
  if (request->pending) {
    const auto place = queue.pending.begin() + static_cast<std::ptrdiff_t>(*request->pending);
    queues_.slot(id).reserved = std::move(*place);
    queues_.slot(id).has_first_worker = false;
    queue.pending.erase(place);
  }
  explain([&] {
    const auto where =
        request->devices.empty() ? "the CPU" : fmt::format("device {}", fmt::join(request->devices, ", "));
    return fmt::format("slot {} starts for {} on {}: {}", id, queues_.lane(queue.lane).needs.name, where,
                       request->reason);
  });
  return SlotStart{id, queue.lane, request->devices, request->tool_mode, queue.shape};
}

Decision Scheduler::next(SlotId id, const Readiness& readiness, double now) {
  SlotWork& slot = queues_.slot(id);
  Queue& queue = queues_[slot.queue];
  invariant(slot.phase != SlotPhase::running && slot.phase != SlotPhase::closing,
            "only an idle slot asks for work");
  const bool nothing_is_new = slot.waited_at_version == queues_.version() + placement_.version(id) &&
                              now < slot.since + look_again_after;
  if (slot.phase == SlotPhase::waiting && nothing_is_new && !slot.must_end_worker) return Move::wait;
  take_note(id, readiness, now);
  if (slot.must_end_worker) return end_worker(id, "it may run nothing more");
  if (auto decision = serve_reserved(id, readiness, now)) return std::move(*decision);

  const auto pending = pending_for(id, readiness);
  const bool has_pending = pending != queue.pending.end();
  if (has_pending &&
      (readiness.worker != Worker::used || pending->assignment.worker == WorkerNeed::unforked ||
       is_cheap_to_replace_worker(id, readiness)))
    return reserve(id, pending, readiness, now);

  const bool steps_aside = !has_pending && !queue.batched && placement_.keeps_largest_out(id);
  if (steps_aside && readiness.worker != Worker::none)
    return end_worker(id, "its memory keeps a larger piece out");
  if (!steps_aside && !queues_.is_held() && slot.tool_mode == ToolMode::usual && find_work(id, now)) {
    if (readiness.worker == Worker::none) return fork(id, slot.own.demand);
    return assign_own(id, now);
  }
  if (auto decision = steps_aside ? std::nullopt : serve_as_other_worker(id, readiness, now))
    return std::move(*decision);
  return has_pending ? reserve(id, pending, readiness, now) : rest(id, readiness, now);
}

void Scheduler::take_note(SlotId id, const Readiness& readiness, double now) {
  SlotWork& slot = queues_.slot(id);
  const Queue& queue = queues_[slot.queue];
  if (slot.phase == SlotPhase::waiting) slot.since = now;
  if (slot.phase == SlotPhase::starting) {
    // One that has collected only a file says nothing of how long the others take.
    if (!readiness.narrowed) queues_.lane(queue.lane).pace.slot_started_in(now - slot.since);
    slot.since = now;
    slot.phase = SlotPhase::idle;
  }
  const bool has_worker = readiness.worker != Worker::none;
  if (!has_worker || queue.batched) placement_.forget_worker(id, has_worker);
  if (!has_worker || readiness.forked) slot.has_first_worker = false;
  if (readiness.worker != Worker::used) slot.must_end_worker = slot.warm = false;
  slot.worker = has_worker ? std::optional(readiness.id) : std::nullopt;
}

// Takes the slot a step towards the assignment that is reserved for it, if there is one.
std::optional<Decision> Scheduler::serve_reserved(SlotId id, const Readiness& readiness, double now) {
  SlotWork& slot = queues_.slot(id);
  if (slot.reserved && !placement_.fits(id, slot.reserved->demand)) queues_.give_back_reserved(slot);
  if (!slot.reserved) {
    if (readiness.worker == Worker::none || !readiness.narrowed) return std::nullopt;
    return end_worker(id, "it has collected only the file of a trial that has no room now");
  }
  if (readiness.worker == Worker::none) return fork(id, slot.reserved->demand);
  Assignment& assignment = slot.reserved->assignment;
  if (readiness.worker == Worker::used && assignment.worker != WorkerNeed::unforked)
    return end_worker(id, "a trial needs a clean one");
  if (assignment.worker == WorkerNeed::forked && !readiness.forked && readiness.can_fork)
    return end_worker(id, "a trial needs a forked one");
  if (readiness.worker == Worker::used) assignment.purpose = Purpose::elsewhere;
  assignment.ends_worker = readiness.worker == Worker::clean;
  return begin(id, *std::exchange(slot.reserved, std::nullopt), now);
}

// The first pending assignment that the slot can serve, with its present worker or with the next.
Scheduler::PendingPlace Scheduler::pending_for(SlotId id, const Readiness& readiness) {
  const SlotWork& slot = queues_.slot(id);
  Queue& queue = queues_[slot.queue];
  const auto first = [&](const auto& suits) {
    return std::ranges::find_if(queue.pending, [&](const Pending& pending) {
      return suits(pending.assignment) && placement_.fits(id, pending.demand);
    });
  };
  if (slot.tool_mode != ToolMode::usual)
    return first([&](const Assignment& trial) { return trial.tool_mode() == slot.tool_mode; });
  // A test from another file would tear down the fixtures of the file that the worker is in.
  const bool is_between_files = slot.own.jobs.empty() || queues_.is_held();
  if (slot.has_first_worker && (readiness.worker == Worker::clean || is_between_files)) {
    const auto unforked = first([&](const Assignment& trial) {
      return trial.worker == WorkerNeed::unforked ||
             (trial.worker == WorkerNeed::fresh && readiness.worker == Worker::clean);
    });
    if (unforked != queue.pending.end()) return unforked;
  }
  return first([&](const Assignment& any) { return !queue.needs_new_slot(any); });
}

// It is reserved at once, or every idle slot would replace its worker for the same trial.
Decision Scheduler::reserve(SlotId id, const PendingPlace& place, const Readiness& readiness, double now) {
  SlotWork& slot = queues_.slot(id);
  slot.reserved = std::move(*place);
  queues_[slot.queue].pending.erase(place);
  queues_.note_change();
  auto decision = serve_reserved(id, readiness, now);
  invariant(decision.has_value(), "only an assignment that fits is reserved");
  return std::move(*decision);
}

// Whether a warm worker is given up for a trial although it has other work to do.
bool Scheduler::is_cheap_to_replace_worker(SlotId id, const Readiness& readiness) const {
  const SlotWork& slot = queues_.slot(id);
  const Queue& queue = queues_[slot.queue];
  if (!slot.own.jobs.empty() || !readiness.can_fork || !readiness.forks_have_tests) return false;
  // One worker stays unforked. Otherwise each later failure would need a new Python to rule the fork out.
  const auto stays_unforked = [&](const SlotWork& other) {
    return &other != &slot && other.has_first_worker && other.phase != SlotPhase::starting;
  };
  if (slot.has_first_worker && !queues_.any_slot(queue, stays_unforked)) return false;
  // The driver makes one context at a time, and holds up the other workers while it does.
  const auto is_in_trial = [](const SlotWork& other) { return other.reserved || other.runs_trial; };
  return queues_.lane(queue.lane).needs.warmup == 0 || !queues_.any_slot(queue, is_in_trial);
}

// The newest goes first, so that a test does not follow the same failed tests as it did the first time.
std::optional<Decision> Scheduler::serve_as_other_worker(SlotId id, const Readiness& readiness, double now) {
  const SlotWork& slot = queues_.slot(id);
  Queue& queue = queues_[slot.queue];
  auto& trials = queue.for_other_workers;
  if (slot.tool_mode != ToolMode::usual) return std::nullopt;
  for (auto place = std::ssize(trials) - 1; place >= 0 && slot.worker; --place) {
    if (trials.begin()[place].assignment.avoid == slot.worker) continue;
    Pending trial = std::move(trials.begin()[place]);
    trials.erase(trials.begin() + place);
    queues_.note_change();
    if (placement_.fits(id, trial.demand)) return begin(id, std::move(trial), now);
    refused_trials_.push_back(std::move(trial.assignment));
  }
  if (trials.empty()) return std::nullopt;
  const auto will_serve = [&](const SlotWork& other) {
    return &other != &slot && other.tool_mode == ToolMode::usual && other.worker &&
           other.worker != trials.back().assignment.avoid;
  };
  if (queues_.any_slot(queue, will_serve)) return std::nullopt;
  if (readiness.worker != Worker::none) return end_worker(id, "its failures are to be tried in another");
  return placement_.fits(id, {}) ? std::optional(fork(id, {})) : std::nullopt;
}

// A small piece is promised memory a job at a time, and goes back if its next one has no room.
const Demand& Scheduler::next_demand(const SlotWork& slot) const {
  const Queue& queue = queues_[slot.queue];
  const bool at_once = slot.own.whole || queue.batched || slot.own.demand.bytes > queue.fair_share;
  return at_once ? slot.own.demand : jobs_[slot.own.jobs.front()].demand;
}

// Leaves the slot's next jobs in its `own`.
bool Scheduler::find_work(SlotId id, double now) {
  SlotWork& slot = queues_.slot(id);
  Queue& queue = queues_[slot.queue];
  if (!slot.own.jobs.empty() && placement_.fits(id, next_demand(slot))) return true;
  queues_.give_back_piece(slot);
  if (queue.load.jobs == 0) return false;
  // Work for more GPUs would otherwise wait for a free slot until all the rest is done.
  if (slot.has_worked && queues_.capacity().slots > 1 &&
      starter_.should_make_way(id, std::max(1U, queue.shape.gpus) + 1))
    return false;
  // A worker that has yet to make its context is no help with work that the others will finish meanwhile.
  // They will not if that work has had to claim room.
  const bool has_claim = placement_.claim() && placement_.claim()->queue == slot.queue;
  if (const double warmup = queues_.lane(queue.lane).needs.warmup;
      !slot.warm && !queue.batched && warmup > 0 && !has_claim) {
    const auto running = std::ranges::count(queue.slots, SlotPhase::running,
                                            [&](SlotId other) { return queues_.slot(other).phase; });
    if (queues_.seconds_of_load(queue, queues_.mean_seconds(queue, now), now) <
        warmup * static_cast<double>(running))
      return false;
  }
  const PieceFilter filter = placement_.filter_for(id);
  const auto piece = queue.backlog.choose(filter);
  if (!piece) return !queue.batched && splitter_.steal(id, filter.fits, now);
  slot.own = queue.backlog.take(*piece);
  explain([&] {
    return fmt::format("slot {} takes the piece of {} tests from {} on: {}", id, slot.own.load.jobs,
                       jobs_[slot.own.jobs.front()].test.id, reason_to_choose(slot.own, filter));
  });
  return true;
}

Assignment Scheduler::assign_own(SlotId id, double now) {
  SlotWork& slot = queues_.slot(id);
  Queue& queue = queues_[slot.queue];
  Pending work{{}, next_demand(slot)};
  Assignment& assignment = work.assignment;
  if (queue.batched) {
    assignment = splitter_.take_batch(slot, now);
  } else {
    if (!slot.own.began_at) slot.own.began_at = now;
    assignment.jobs = {slot.own.pop(jobs_)};
    slot.own.expected = jobs_[assignment.jobs[0]].seconds;
  }
  queues_.hand_out(queue, assignment.jobs);
  // A probe's job that came back without a result may be in this batch too. Its result counts, so it must
  // not be marked as repeated.
  std::erase_if(assignment.repeated, [&](JobId job) { return std::ranges::count(assignment.jobs, job) > 0; });
  std::ranges::copy(assignment.repeated, std::back_inserter(assignment.jobs));
  std::ranges::sort(assignment.jobs);
  const auto suits_warm_worker = [&](const Pending& pending) {
    return pending.assignment.worker == WorkerNeed::unforked && slot.has_first_worker;
  };
  const bool is_last = queue.load.jobs == 0 && (queue.for_other_workers.empty() || queue.slots.size() == 1) &&
                       std::ranges::none_of(queue.pending, suits_warm_worker);
  const Isolation isolation = queue.shape.isolation;
  assignment.ends_worker =
      is_last || isolation == Isolation::test || (isolation == Isolation::file && slot.own.jobs.empty());
  return begin(id, std::move(work), now);
}

Assignment Scheduler::begin(SlotId id, Pending work, double now) {
  SlotWork& slot = queues_.slot(id);
  const Queue& queue = queues_[slot.queue];
  const Assignment& assignment = work.assignment;
  Pace& pace = queues_.lane(queue.lane).pace;
  if (slot.phase == SlotPhase::idle && assignment.trial == 0) pace.add_overhead(now - slot.since);
  double expected_end = now;
  for (const JobId job : assignment.jobs) expected_end += jobs_[job].seconds.value_or(pace.mean());
  placement_.begin(id, work.demand, expected_end);
  if (assignment.ends_worker) retire_worker(id);
  slot.runs_trial = assignment.trial != 0;
  slot.phase = SlotPhase::running;
  slot.since = now;
  slot.begun = 0;
  if (queue.batched || assignment.trial != 0) {
    explain([&] {
      return fmt::format("slot {} runs {} tests, up to {} ({})", id, assignment.jobs.size(),
                         jobs_[assignment.jobs.back()].test.id, name_of(assignment.purpose));
    });
  }
  return std::move(work.assignment);
}

// A Python slot with nothing to do stays while there is work that it may yet share, unless its place is
// wanted. A trial counts as such work, since more may follow from it.
Move Scheduler::rest(SlotId id, const Readiness& readiness, double now) {
  SlotWork& slot = queues_.slot(id);
  const Queue& queue = queues_[slot.queue];
  const bool is_usual = slot.tool_mode == ToolMode::usual;
  const auto is_for_it = [&](const Pending& pending) {
    return is_usual ? !queue.needs_new_slot(pending.assignment)
                    : pending.assignment.tool_mode() == slot.tool_mode;
  };
  const auto is_in_trial = [](const SlotWork& other) { return other.reserved || other.runs_trial; };
  const bool may_get_work = std::ranges::any_of(queue.pending, is_for_it) ||
                            (is_usual && (queue.load.jobs > 0 || !queue.for_other_workers.empty() ||
                                          queues_.any_slot(queue, is_in_trial)));
  if (queue.batched || (!may_get_work && !queues_.lane(queue.lane).expects_jobs))
    return close_slot(id, "there is no more work for it");
  if (!may_get_work && starter_.slows_others(id, now))
    return close_slot(id, "its tests are held back, and another lane can use its place");
  if (placement_.is_too_small(id)) return close_slot(id, "its GPU is too small for the work that is left");
  placement_.rest(id, readiness.worker != Worker::none);
  if (starter_.should_make_way(id, 0)) return close_slot(id, "work that has no slot needs its place");
  if (readiness.worker != Worker::none && placement_.is_in_the_way(id))
    return end_worker(id, "it is idle, and other work needs its GPU memory");
  slot.phase = SlotPhase::waiting;
  slot.since = now;
  slot.waited_at_version = queues_.version() + placement_.version(id);
  return Move::wait;
}

Move Scheduler::fork(SlotId id, const Demand& demand) {
  queues_.slot(id).phase = SlotPhase::idle;
  placement_.promise_to_next_worker(id, demand);
  explain([&] {
    return fmt::format("slot {} forks a worker for {}", id,
                       reserved_for(id) ? "a trial" : "the remaining work");
  });
  return Move::fork;
}

Move Scheduler::end_worker(SlotId id, const char* reason) {
  explain([&] { return fmt::format("slot {} retires its worker: {}", id, reason); });
  retire_worker(id);
  queues_.slot(id).phase = SlotPhase::idle;
  return Move::end_worker;
}

void Scheduler::retire_worker(SlotId id) {
  SlotWork& slot = queues_.slot(id);
  slot.must_end_worker = true;
  slot.has_first_worker = false;
  slot.worker.reset();
}

const Assignment* Scheduler::reserved_for(SlotId id) const {
  const auto& reserved = queues_.slot(id).reserved;
  return reserved ? &reserved->assignment : nullptr;
}

bool Scheduler::is_needless(SlotId id) const {
  const SlotWork& slot = queues_.slot(id);
  const Queue& queue = queues_[slot.queue];
  const auto has_worker = [](const SlotWork& other) { return other.worker.has_value(); };
  const bool has_trials = slot.reserved || !queue.pending.empty() ||
                          (queue.has_assignments() && !queues_.any_slot(queue, has_worker));
  const LaneWork& lane = queues_.lane(queue.lane);
  return slot.phase == SlotPhase::starting && (lane.listed || lane.dropped) && queue.load.jobs == 0 &&
         !has_trials;
}

void Scheduler::sample(SlotWork& slot, double now) {
  Pace& pace = queues_.lane(queues_[slot.queue].lane).pace;
  const double seconds =
      pace.without_startup(now - std::exchange(slot.since, now), !std::exchange(slot.warm, true));
  pace.add_job(seconds);
  slot.has_worked = true;
  if (slot.runs_trial || queues_[slot.queue].batched) return;
  slot.own.last_seconds = seconds;
  if (const auto expected = std::exchange(slot.own.expected, std::nullopt))
    slot.own.overrun.add(seconds, *expected);
}

void Scheduler::job_began(SlotId id, double now) {
  SlotWork& slot = queues_.slot(id);
  if (slot.begun == 0 && slot.probing_since) slot.probing_since = now;
  if (slot.begun++ > 0) sample(slot, now);
}

void Scheduler::assignment_done(SlotId id, double now) {
  SlotWork& slot = queues_.slot(id);
  sample(slot, now);
  splitter_.follow_probe(slot, now, true);
  placement_.end(id);
  if (std::exchange(slot.runs_trial, false)) queues_.note_change();
  if (slot.phase == SlotPhase::running) slot.phase = SlotPhase::idle;
}

void Scheduler::closed(SlotId id) {
  queues_.remove_slot(id);
  placement_.close(id);
}

Stranded Scheduler::take_stranded(double now) {
  Stranded stranded{{}, std::exchange(refused_trials_, {})};
  for (QueueId id = 0; id < queues_.size(); ++id) {
    Queue& queue = queues_[id];
    const auto room = placement_.best_room(id);
    if (queue.most_declared <= room && room > 0) {
      short_of_room_since_.erase(id);
      continue;
    }
    // While our own tests run, the memory that seems to be another program's may be theirs.
    double& since = short_of_room_since_.try_emplace(id, now).first->second;
    const auto is_running = [&](SlotId slot) { return queues_.slot(slot).phase == SlotPhase::running; };
    if (std::ranges::any_of(queues_.live_slots(), is_running)) since = now;
    const bool has_devices = placement_.has_devices(queue);
    if (has_devices && (queue.most_declared <= room || now < since + queues_.capacity().patience)) continue;

    std::vector<JobId> kept;
    for (const JobId job : queues_.take_load(queue))
      (has_devices && jobs_[job].demand.declared <= room ? kept : stranded.jobs).push_back(job);
    add(kept);
    if (has_devices) continue;
    for (Assignment& assignment : queues_.take_assignments(queue)) {
      if (assignment.trial == 0) std::ranges::copy(assignment.jobs, std::back_inserter(stranded.jobs));
      if (assignment.trial != 0) stranded.trials.push_back(std::move(assignment));
    }
  }
  return stranded;
}

}  // namespace testbay
