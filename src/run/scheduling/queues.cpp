// The work that waits.
#include <algorithm>
#include <utility>

#include "run/scheduling/scheduler.hpp"

namespace testbay {
namespace {

// A file's tests load the same kernels. Parted, each worker loads them again, and the driver has them take
// turns.
constexpr double warmups_per_cut = 8;
constexpr double pieces_per_slot = 16;

}  // namespace

Scheduler::Scheduler(const Jobs& jobs, Capacity capacity)
    : jobs_(jobs),
      capacity_(std::move(capacity)),
      pool_(capacity_.devices),
      slots_on_device_(capacity_.devices.size()) {}

void Scheduler::add_lane(const LaneNeeds& needs) {
  const auto id = static_cast<LaneId>(lanes_.size());
  lanes_.push_back({needs, Pace(needs.warmup), queue_for(id, needs.listing), {}});
}

Scheduler::QueueId Scheduler::queue_for(LaneId lane, const Shape& shape) {
  const auto [entry, is_new] = queue_ids_.emplace(std::pair(lane, shape), queues_.size());
  if (is_new) {
    Queue& queue = queues_.emplace_back();
    queue.lane = lane;
    queue.shape = shape;
    survey(queue);
  }
  return entry->second;
}

void Scheduler::listed(LaneId lane) { lanes_.at(lane).listed = true; }
void Scheduler::keep_to_present_slots(LaneId lane) { lanes_.at(lane).may_grow = false; }
void Scheduler::retire_worker(SlotId slot) { slots_.at(slot).must_end_worker = true; }

void Scheduler::count(Queue& queue, const Job& job, bool added) {
  added ? queue.load.add(job) : queue.load.remove(job);
  if (added || queue.backlog.empty()) ++version_;
  const double seconds = job.seconds.value_or(0) * (added ? 1 : -1);
  seconds_left_ += seconds;
  if (queue.shape.gpus == 0) return;
  const auto bytes = job.demand.alone ? capacity_.devices[queue.shape.devices[0]].memory : job.demand.bytes;
  byte_seconds_left_ += seconds * static_cast<double>(bytes) * queue.shape.gpus;
}

void Scheduler::add(const std::vector<JobId>& jobs) {
  std::map<QueueId, std::vector<JobId>> by_queue;
  const Job* previous = nullptr;
  QueueId id = 0;
  for (const JobId job_id : jobs) {
    const Job& job = jobs_[job_id];
    if (previous == nullptr || previous->shape != job.shape || previous->lane != job.lane)
      id = queue_for(job.lane, *job.shape);
    previous = &job;
    by_queue[id].push_back(job_id);
    count(queues_[id], job, true);
    queues_[id].most_declared = std::max(queues_[id].most_declared, job.demand.declared);
  }
  const double longest = seconds_left_ / capacity_.slots / pieces_per_slot;
  for (const auto& [queue, its_jobs] : by_queue) {
    const LaneNeeds& needs = lanes_[queues_[queue].lane].needs;
    const unsigned slots = most_slots(queues_[queue]);
    const double length = needs.batched ? longest : std::max(longest, warmups_per_cut * needs.warmup);
    queues_[queue].backlog.add(
        cut_into_pieces(jobs_, its_jobs, {slots > 1, fair_share(queues_[queue]), length}));
  }
}

void Scheduler::add(Order order) {
  Demand demand;
  for (const JobId job : order.jobs) demand.cover(jobs_[job].demand);
  demand.alone = demand.alone || order.purpose == Purpose::exclusive;
  demand.declared = 0;  // they have run before, and a verdict should not wait for other programs
  const Job& last = jobs_[order.jobs.back()];
  ++version_;
  queues_[queue_for(last.lane, *last.shape)].orders.push_back({std::move(order), demand});
}

std::vector<JobId> Scheduler::take_back(Queue& queue) {
  for (const SlotId slot : queue.slots) give_back_own(slots_.at(slot));
  std::vector<JobId> jobs;
  for (const Piece& piece : queue.backlog.take_all())
    jobs.insert(jobs.end(), piece.jobs.begin(), piece.jobs.end());
  for (const JobId job : jobs) count(queue, jobs_[job], false);
  std::ranges::sort(jobs);
  queue.most_declared = 0;
  return jobs;
}

std::vector<JobId> Scheduler::drop(LaneId lane) {
  lanes_.at(lane).dropped = true;
  std::vector<JobId> jobs;
  for (Queue& queue : queues_) {
    if (queue.lane != lane) continue;
    std::ranges::copy(take_back(queue), std::back_inserter(jobs));
    for (const auto& [order, demand] : std::exchange(queue.orders, {})) {
      if (order.trial == 0) std::ranges::copy(order.jobs, std::back_inserter(jobs));
    }
  }
  return jobs;
}

bool Scheduler::has_work(const Queue& queue) const {
  const Lane& lane = lanes_[queue.lane];
  return !lane.dropped && (!lane.listed || queue.load.jobs > 0 || !queue.orders.empty());
}

bool Scheduler::has_work() const {
  return std::ranges::any_of(queues_, [&](const Queue& queue) { return has_work(queue); });
}

bool Scheduler::has_work(LaneId lane) const {
  return std::ranges::any_of(queues_,
                             [&](const Queue& queue) { return queue.lane == lane && has_work(queue); });
}

bool Scheduler::is_needless(SlotId id) const {
  const Slot& slot = slots_.at(id);
  const Queue& queue = queues_[slot.queue];
  const Lane& lane = lanes_[queue.lane];
  return slot.phase == Phase::starting && (lane.listed || lane.dropped) && queue.load.jobs == 0 &&
         queue.orders.empty();
}

double Scheduler::mean_seconds(const Queue& queue, double now) const {
  const Pace& pace = lanes_[queue.lane].pace;
  if (queue.load.unknown == 0 && queue.orders.empty()) return pace.mean();
  double seconds = 0;
  std::size_t running = 0;
  for (const SlotId id : queue.slots) {
    const Slot& slot = slots_.at(id);
    if (slot.phase != Phase::running) continue;
    seconds += pace.telling_part(now - slot.since, !slot.warm);
    ++running;
  }
  return pace.mean(seconds, running);
}

}  // namespace testbay
