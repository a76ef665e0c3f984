#include "schedule/queues.hpp"

#include <algorithm>
#include <iterator>

#include "model/invariant.hpp"

namespace testbay {
namespace {

// A file's tests load the same kernels. If it is split, each worker loads them again, and the driver lets
// only one do that at a time.
constexpr double warmups_per_cut = 8;
constexpr double pieces_per_slot = 16;
// Of the time that the rest of the run needs at least.
constexpr double critical_share = 0.5;

}  // namespace

void Queues::add_lane(const LaneNeeds& needs) {
  const auto id = static_cast<LaneId>(lanes_.size());
  lanes_.push_back({needs, Pace(needs.warmup)});
  lanes_.back().listing_queue = queue_for(id, needs.listing);
}

QueueId Queues::queue_for(LaneId lane, const Shape& shape) {
  const auto [entry, is_new] = queue_ids_.emplace(std::pair(lane, shape), queues_.size());
  if (!is_new) return entry->second;
  Queue& queue = queues_.emplace_back();
  queue.lane = lane;
  queue.shape = shape;
  queue.batched = lanes_.at(lane).needs.batched || shape.ranks.count > 0;
  queue.most_slots =
      std::min({capacity_.slots, lanes_[lane].needs.most_slots, lanes_[lane].needs.most_useful_slots});
  if (shape.gpus > 0)
    queue.fair_share = capacity_.devices[shape.devices[0]].capacity() /
                       std::min(capacity_.slots_per_device, capacity_.slots);
  return entry->second;
}

void Queues::count(Queue& queue, const Job& job, bool added) {
  invariant(added || queue.load.jobs > 0, "a job leaves its queue once");
  added ? queue.load.add(job) : queue.load.remove(job);
  if (added || queue.backlog.empty()) ++version_;
  const double seconds = job.seconds.value_or(0) * (added ? 1 : -1);
  seconds_left_ += seconds;
  if (queue.shape.gpus == 0) return;
  const auto bytes = job.demand.alone ? capacity_.devices[queue.shape.devices[0]].memory : job.demand.bytes;
  byte_seconds_left_ += seconds * static_cast<double>(bytes) * queue.shape.gpus;
}

void Queues::add(const std::vector<JobId>& jobs) {
  std::map<QueueId, std::vector<JobId>> by_queue;
  const Job* previous = nullptr;
  QueueId id = 0;
  for (const JobId job_id : jobs) {
    const Job& job = jobs_[job_id];
    invariant(job.shape != nullptr, "a job that runs has a shape");
    if (previous == nullptr || previous->shape != job.shape || previous->lane != job.lane)
      id = queue_for(job.lane, *job.shape);
    previous = &job;
    by_queue[id].push_back(job_id);
    count(queues_[id], job, true);
    queues_[id].most_declared = std::max(queues_[id].most_declared, job.demand.declared);
  }
  const double longest = seconds_left_ / capacity_.slots / pieces_per_slot;
  for (const auto& [queue_id, its_jobs] : by_queue) {
    Queue& queue = queues_[queue_id];
    const LaneNeeds& needs = lanes_[queue.lane].needs;
    const double length = needs.batched ? longest : std::max(longest, warmups_per_cut * needs.warmup);
    queue.backlog.add(cut_into_pieces(jobs_, its_jobs, {queue.most_slots > 1, queue.fair_share, length}));
  }
}

void Queues::add(Assignment assignment) {
  invariant(!assignment.jobs.empty(), "an assignment has a job");
  Demand demand;
  for (const JobId job : assignment.jobs) demand.cover(jobs_[job].demand);
  demand.alone = demand.alone || assignment.purpose == Purpose::exclusive;
  demand.declared = 0;  // they have run before, and a verdict should not wait for other programs
  const Job& last = jobs_[assignment.jobs.back()];
  Queue& queue = queues_[queue_for(last.lane, *last.shape)];
  ++version_;
  if (assignment.worker == WorkerNeed::other) {
    queue.for_other_workers.push_back({std::move(assignment), demand});
  } else {
    queue.pending.push_back({std::move(assignment), demand});
  }
}

void Queues::hand_out(Queue& queue, const Sequence& jobs) {
  for (const JobId job : jobs) count(queue, jobs_[job], false);
}

void Queues::give_back_piece(SlotWork& slot) {
  if (std::exchange(slot.probing_since, std::nullopt)) slot.own.head.clear();
  Piece own = std::exchange(slot.own, {});
  if (own.jobs.empty()) return;
  std::vector<Piece> pieces;
  pieces.push_back(std::move(own));
  ++version_;
  queues_[slot.queue].backlog.add(std::move(pieces));
}

void Queues::give_back_reserved(SlotWork& slot) {
  if (!slot.reserved) return;
  queues_[slot.queue].pending.push_front(*std::exchange(slot.reserved, std::nullopt));
  ++version_;
}

std::vector<JobId> Queues::take_load(Queue& queue) {
  for (const SlotId slot : queue.slots) give_back_piece(slots_[slot]);
  std::vector<JobId> jobs;
  for (const Piece& piece : queue.backlog.take_all()) std::ranges::copy(piece.jobs, std::back_inserter(jobs));
  hand_out(queue, jobs);
  invariant(queue.load.jobs == 0, "a queue's load is its backlog and its slots' pieces");
  std::ranges::sort(jobs);
  queue.most_declared = 0;
  return jobs;
}

std::vector<Assignment> Queues::take_assignments(Queue& queue) {
  for (const SlotId slot : queue.slots) give_back_reserved(slots_[slot]);
  std::vector<Assignment> taken;
  for (Pending& some : std::exchange(queue.pending, {})) taken.push_back(std::move(some.assignment));
  for (Pending& some : std::exchange(queue.for_other_workers, {}))
    taken.push_back(std::move(some.assignment));
  return taken;
}

SlotId Queues::open_slot(QueueId queue, ToolMode tool_mode, double now) {
  invariant(live_slots_.size() < capacity_.slots, "there are no more slots than -j allows");
  const auto id = static_cast<SlotId>(slots_.size());
  SlotWork& slot = slots_.emplace_back();
  slot.queue = queue;
  slot.tool_mode = tool_mode;
  slot.since = now;
  slot.has_first_worker = tool_mode == ToolMode::usual;
  live_slots_.push_back(id);
  queues_[queue].slots.push_back(id);
  ++slots_in_group_[lanes_[queues_[queue].lane].needs.group];
  return id;
}

void Queues::mark_closing(SlotId id) {
  SlotWork& slot = slots_.at(id);
  if (std::exchange(slot.phase, SlotPhase::closing) == SlotPhase::closing) return;
  std::erase(queues_[slot.queue].slots, id);
  give_back_piece(slot);
  give_back_reserved(slot);
  ++version_;
}

void Queues::remove_slot(SlotId id) {
  mark_closing(id);
  invariant(std::erase(live_slots_, id) == 1, "a slot closes once");
  --slots_in_group_[lanes_[queues_[slots_[id].queue].lane].needs.group];
  ++version_;
}

bool Queues::has_work(const Queue& queue) const {
  const LaneWork& lane = lanes_[queue.lane];
  return !lane.dropped && (!lane.listed || queue.load.jobs > 0 || queue.has_assignments());
}

bool Queues::is_at_limit(const Queue& queue) const {
  const LaneNeeds& needs = lanes_[queue.lane].needs;
  const auto count = slots_in_group_.find(needs.group);
  return count != slots_in_group_.end() && count->second >= needs.most_slots;
}

double Queues::mean_seconds(const Queue& queue, double now) const {
  const Pace& pace = lanes_[queue.lane].pace;
  if (queue.load.unknown == 0 && queue.pending.empty()) return pace.mean();
  double seconds = 0;
  std::size_t running = 0;
  for (const SlotId id : queue.slots) {
    const SlotWork& slot = slots_[id];
    if (slot.phase != SlotPhase::running) continue;
    seconds += pace.without_startup(now - slot.since, !slot.warm);
    ++running;
  }
  return pace.mean(seconds, running);
}

// One slow job says little, since it may have compiled or loaded what the others use. Two in a row do.
double Queues::mean_seconds(const SlotWork& slot, double mean, double now) const {
  if (slot.phase != SlotPhase::running || slot.runs_trial) return mean;
  const double running = lanes_[queues_[slot.queue].lane].pace.without_startup(now - slot.since, !slot.warm);
  return std::max(mean, std::min(slot.own.last_seconds, running));
}

double Queues::seconds_of_piece(const SlotWork& slot, double mean, double now) const {
  return slot.own.load.estimate(mean_seconds(slot, mean, now), slot.own.overrun.each());
}

double Queues::seconds_of_load(const Queue& queue, double mean, double now) const {
  double seconds = queue.load.estimate(mean);
  for (const SlotId id : queue.slots)
    seconds += seconds_of_piece(slots_[id], mean, now) - slots_[id].own.load.estimate(mean);
  return seconds;
}

double Queues::critical_seconds() const {
  double memory = 0;
  for (const DeviceSize& device : capacity_.devices) memory += static_cast<double>(device.memory);
  return critical_share *
         std::max(seconds_left_ / capacity_.slots, memory > 0 ? byte_seconds_left_ / memory : 0);
}

}  // namespace testbay
