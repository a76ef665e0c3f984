#include "run/slot_pool.hpp"

#include <algorithm>

namespace testbay {
namespace {

Activity activity_after(Move move) {
  if (move == Move::wait) return Activity::idle;
  return move == Move::fork ? Activity::starting : Activity::ending;
}

}  // namespace

bool SlotPool::has_slot(LaneId lane) const {
  return std::ranges::any_of(slots_, [&](const auto& entry) { return entry.second.lane == lane; });
}

bool SlotPool::has_other_slot(const OpenSlot& open) const {
  return std::ranges::any_of(slots_, [&](const auto& entry) {
    const OpenSlot& other = entry.second;
    return other.id != open.id && other.lane == open.lane && !other.slot->driver().is_closing();
  });
}

void SlotPool::start(const SlotStart& start, const LaneKnowledge& known) {
  const Lane& lane = lanes_[start.lane];
  auto slot = std::make_unique<Slot>(context_, lane, known, start, scheduler_.reserved_for(start.slot));
  OpenSlot& open = slots_[start.slot];
  open.id = start.slot;
  open.lane = start.lane;
  open.devices = start.devices;
  open.slot = std::move(slot);
  open.worker_started_at = now();
  open.timeline = SlotTimeline(
      {open.id, lane.key, open.slot->process().device_ids(), Activity::starting, publisher_.elapsed()});
  memory_.add(open.id, open.slot->process().keeper().pid(), open.devices);
  publisher_.publish(
      event::SlotOpened{open.id, open.slot->surroundings(), lanes_[open.lane].suite.framework});
}

bool SlotPool::direct(OpenSlot& open, std::size_t failures) {
  Driver& driver = open.slot->driver();
  const auto readiness = driver.readiness();
  if (!readiness && !scheduler_.is_needless(open.id)) return false;
  const bool has_no_worker =
      readiness && (readiness->worker == Readiness::Worker::none || open.slot->is_batched());
  if (has_no_worker && std::exchange(open.has_worked, false)) {
    scheduler_.placement().end_promise(open.id);
    if (!memory_.check(open.id, now())) return true;
  }
  Decision decision = readiness ? scheduler_.next(open.id, *readiness, now()) : Move::close;
  if (auto* assignment = std::get_if<Assignment>(&decision)) {
    assign(open, std::move(*assignment), failures);
    return true;
  }
  const Move move = std::get<Move>(decision);
  mark(open, activity_after(move));
  open.worker_started_at = move == Move::fork ? now() : 0;
  if (move == Move::end_worker) driver.end_worker();
  if (move == Move::fork) driver.fork(scheduler_.reserved_for(open.id));
  if (move == Move::close) close(open, false);
  return move != Move::wait;
}

void SlotPool::assign(OpenSlot& open, Assignment assignment, std::size_t failures) {
  const std::size_t limit = context_.plan.options.max_fail;
  const auto may_fail = [&](JobId job) {
    return context_.jobs[job].may_fail || context_.jobs[job].expectation != nullptr;
  };
  const bool has_limit =
      limit > 0 && assignment.trial == 0 && std::ranges::none_of(assignment.jobs, may_fail);
  open.assignment = std::move(assignment);
  // The start of a worker is part of the cost of the assignment that it was started for.
  open.assigned_at = open.worker_started_at > 0 ? std::exchange(open.worker_started_at, 0) : now();
  open.has_worked = true;
  open.began_at.clear();
  mark(open, Activity::starting);
  open.slot->driver().run(open.assignment, has_limit ? limit - std::min(limit - 1, failures) : 0);
}

void SlotPool::mark(OpenSlot& open, Activity activity) {
  if (auto span = open.timeline.change(activity, publisher_.elapsed())) publisher_.publish(std::move(*span));
}

void SlotPool::close(OpenSlot& open, bool interrupt) {
  if (!open.slot->driver().is_closed()) open.slot->driver().close(interrupt);
  scheduler_.closing(open.id);
}

void SlotPool::follow_closing() {
  for (auto next = slots_.begin(); next != slots_.end();) {
    OpenSlot& open = next++->second;
    const Driver& driver = open.slot->driver();
    if (!driver.is_closing()) continue;
    scheduler_.closing(open.id);
    mark(open, Activity::ending);
    if (!driver.is_closed() || open.slot->has_reports()) continue;
    for (auto& span : open.timeline.finish(publisher_.elapsed())) publisher_.publish(std::move(span));
    scheduler_.closed(open.id);
    memory_.remove(open.id);
    if (driver.hosts_strays()) hosts_.emplace(lanes_[open.lane].stage, std::move(open.slot));
    slots_.erase(SlotId{open.id});
  }
}

}  // namespace testbay
