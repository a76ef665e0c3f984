// Plays the dispatcher and the workers for a scheduler, on a simulated clock, and keeps its own account of
// the devices. The property tests and benchmarks/scheduling.cpp both use it.
#pragma once

#include <algorithm>
#include <map>
#include <queue>
#include <set>
#include <string>
#include <vector>

#include "schedule/scheduler.hpp"

namespace testbay {

struct Scenario {
  Capacity capacity;
  std::vector<LaneNeeds> lanes;
  Jobs jobs;
  std::vector<double> seconds;  // by job, as it really takes
  double startup = 0;           // of a Python slot
  double fork = 0;
  double tick = 0;  // how often the scheduler is also asked while jobs run; 0 for never
  bool forks_have_tests = true;
  bool workers_let_go = true;      // of a test's memory, and say so; otherwise they keep it unseen
  std::set<JobId> crashing;        // these end their worker
  std::set<JobId> returning;       // each comes back from its first run, as after a finding in its batch
  std::vector<Assignment> trials;  // each is ordered when its last job has run

  std::map<LaneId, LaneId> follows;  // the first lane's jobs are held back until the second has no more work

  Job& add_job(LaneId lane, const std::shared_ptr<const Shape>& shape, bool starts_file, double takes) {
    const auto id = static_cast<JobId>(jobs.size());
    const JobId file = starts_file || jobs.empty() ? id : jobs.back().first_of_file;
    seconds.push_back(takes);
    Job& job = jobs.emplace_back();
    job.id = id;
    job.lane = lane;
    job.first_of_file = file;
    job.shape = shape;
    return job;
  }
};

class Simulation {
 public:
  explicit Simulation(const Scenario& scenario)
      : starts(scenario.jobs.size()),
        scenario_(scenario),
        scheduler_(scenario.jobs, scenario.capacity),
        on_device_(scenario.capacity.devices.size()),
        listed_(scenario.lanes.size()),
        returning_(scenario.returning) {
    for (const auto& lane : scenario.lanes) scheduler_.add_lane(lane);
    double last_event = 0;
    for (advance(); violations.empty(); advance()) {
      if (events_.empty() && (slots_.empty() || now > last_event + 1)) break;
      if (events_.empty()) {  // the dispatcher's clock ticks on
        now += 0.25;
        continue;
      }
      const auto [time, slot] = events_.top();
      if (scenario.tick > 0 && now + scenario.tick < time) {
        now += scenario.tick;
        continue;
      }
      events_.pop();
      now = last_event = time;
      if (slots_.contains(slot)) wake(slot);
      if (++wakeups_ > 100 * (scenario.jobs.size() + 100))
        violations.emplace_back("it goes round without end");
    }
    for (LaneId lane = 0; lane < scenario.lanes.size(); ++lane) {
      if (scheduler_.has_work(lane) || !slots_.empty() || held_.contains(lane))
        violations.emplace_back("work is left, and nothing runs");
    }
  }

  double now = 0;
  std::vector<std::vector<double>> starts;  // by job, outside trials
  std::size_t trials_run = 0;
  std::size_t trials_refused = 0;
  std::vector<std::string> violations;

 private:
  using Worker = Readiness::Worker;

  struct Slot {
    SlotStart start;
    Readiness readiness;
    Assignment assignment;
    std::size_t next = 0;  // of the assignment
    std::uint64_t holds = 0;
    bool alone = false;
  };

  bool is_batched(const Slot& slot) const { return scenario_.lanes[slot.start.lane].batched; }
  // Not a trial, nor a repeat that only sets the scene.
  static bool is_own_start(const Slot& slot, JobId job) {
    return slot.assignment.trial == 0 && std::ranges::count(slot.assignment.repeated, job) == 0;
  }
  void sleep(SlotId id, double seconds) { events_.emplace(now + seconds, id); }

  void advance() {
    for (std::size_t rounds = 0, moves = 1; moves > 0 && violations.empty(); ++rounds) {
      if (rounds > 100'000) violations.emplace_back("it goes round without end");
      moves = std::erase_if(held_, [&](const auto& held) { return release(held.first, held.second); });
      trials_refused += scheduler_.take_stranded(now).trials.size();
      for (const SlotId id : std::exchange(idle_, {})) moves += direct(id) ? 1 : 0;
      for (const SlotId id : std::set(starting_)) {
        if (!scheduler_.is_needless(id)) continue;
        close(id);
        ++moves;
      }
      if (const auto start = scheduler_.next_start(now)) {
        ++moves;
        Slot& slot = slots_[start->slot];
        slot.start = *start;
        starting_.insert(start->slot);
        for (const auto device : start->devices) on_device_[device].insert(start->slot);
        if (slots_.size() > scenario_.capacity.slots) violations.emplace_back("too many slots");
        const LaneNeeds& lane = scenario_.lanes[start->lane];
        const auto is_of_group = [&](const auto& other) {
          return scenario_.lanes[other.second.start.lane].group == lane.group;
        };
        if (std::ranges::count_if(slots_, is_of_group) > lane.most_slots)
          violations.emplace_back("too many slots in a group");
        sleep(start->slot, is_batched(slot) ? 0 : scenario_.startup);
      }
      // A claim can be new although nothing has moved.
      if (moves == 0 && rounds == 0 && !idle_.empty()) moves = 1;
    }
  }

  void close(SlotId id) {
    for (const auto device : slots_.at(id).start.devices) on_device_[device].erase(id);
    scheduler_.closed(id);
    starting_.erase(id);
    slots_.erase(id);
  }

  bool direct(SlotId id) {
    Slot& slot = slots_.at(id);
    Decision decision = scheduler_.next(id, slot.readiness, now);
    if (auto* assignment = std::get_if<Assignment>(&decision)) {
      slot.assignment = std::move(*assignment);
      slot.next = 0;
      begin_job(id, slot);
    } else if (const Move move = std::get<Move>(decision); move == Move::wait) {
      idle_.push_back(id);
      return false;
    } else if (move == Move::close) {
      close(id);
    } else {
      slot.holds = 0;
      slot.readiness = {move == Move::fork ? Worker::clean : Worker::none,
                        true,
                        true,
                        scenario_.forks_have_tests,
                        false,
                        workers_++};
      sleep(id, move == Move::fork ? scenario_.fork : 0);
    }
    return true;
  }

  void begin_job(SlotId id, Slot& slot) {
    const Job& job = scenario_.jobs[slot.assignment.jobs[slot.next]];
    scheduler_.job_began(id, now);
    if (is_own_start(slot, job.id)) starts[job.id].push_back(now);
    const auto& devices = slot.start.devices;
    const auto allowed = [&](std::size_t device) {
      return std::ranges::count(job.shape->devices, device) == 1;
    };
    if (std::set(devices.begin(), devices.end()).size() != job.shape->gpus ||
        !std::ranges::all_of(devices, allowed)) {
      violations.emplace_back("a job is on the wrong devices");
    }
    const WorkerNeed need = slot.assignment.worker;
    if (need == WorkerNeed::other && slot.assignment.avoid == slot.readiness.id)
      violations.emplace_back("a trial is in the worker that it was to avoid");
    if ((need == WorkerNeed::fresh || need == WorkerNeed::unforked) && slot.readiness.forked)
      violations.emplace_back("a trial is in a forked worker");
    if (need >= WorkerNeed::clean && slot.readiness.worker != Worker::clean)
      violations.emplace_back("a trial is in a used worker");
    slot.alone = job.demand.alone || slot.assignment.purpose == Purpose::exclusive;
    slot.holds = std::max({slot.holds, job.demand.bytes, context(slot)});
    for (const auto device : devices) check(device);
    sleep(id, scenario_.seconds[job.id]);
  }

  std::uint64_t context(const Slot& slot) const {
    return slot.start.devices.empty()
               ? 0
               : std::max<std::uint64_t>(1, scenario_.capacity.devices[slot.start.devices[0]].context);
  }

  void check(std::size_t device) {
    std::uint64_t used = 0;
    std::size_t holders = 0;
    bool any_alone = false;
    for (const SlotId id : on_device_[device]) {
      const Slot& slot = slots_.at(id);
      used += slot.holds;
      holders += slot.holds > 0 ? 1 : 0;
      any_alone = any_alone || slot.alone;
    }
    if (used > scenario_.capacity.devices[device].memory) violations.emplace_back("a device is overbooked");
    any_alone = any_alone || scenario_.capacity.devices[device].takes_one_worker;
    if (any_alone && holders > 1) violations.emplace_back("an exclusive job has company");
  }

  void wake(SlotId id) {
    Slot& slot = slots_.at(id);
    if (starting_.erase(id) == 1) {
      slot.readiness.can_fork = !is_batched(slot);
      slot.readiness.forks_have_tests = scenario_.forks_have_tests;
      slot.readiness.id = workers_++;
      list(slot.start.lane);
    } else if (!slot.assignment.jobs.empty() && !end_job(id, slot)) {
      return;
    }
    idle_.push_back(id);
  }

  // Returns whether that was the last of its assignment.
  bool end_job(SlotId id, Slot& slot) {
    const JobId job = slot.assignment.jobs[slot.next];
    if (scenario_.workers_let_go) scheduler_.placement().measured(id, slot.holds = context(slot));
    if (is_own_start(slot, job) && returning_.erase(job) == 1) {
      starts[job].pop_back();
      scheduler_.add(Sequence{job});
    } else if (is_own_start(slot, job)) {
      for (Assignment trial : scenario_.trials) {
        trial.avoid = slot.readiness.id;
        if (trial.jobs.back() == job) scheduler_.add(std::move(trial));
      }
    }
    if (++slot.next < slot.assignment.jobs.size()) {
      begin_job(id, slot);
      return false;
    }
    trials_run += slot.assignment.trial == 0 ? 0 : 1;
    scheduler_.assignment_done(id, now);
    slot.assignment = {};
    slot.alone = false;
    if (!is_batched(slot))
      slot.readiness.worker = scenario_.crashing.contains(job) ? Worker::none : Worker::used;
    if (slot.readiness.worker != Worker::used) slot.holds = 0;
    return true;
  }

  void list(LaneId lane) {
    if (std::exchange(listed_[lane], 1) == 1) return;
    std::vector<JobId> jobs;
    for (const Job& job : scenario_.jobs) {
      if (job.lane == lane) jobs.push_back(job.id);
    }
    scheduler_.listed(lane);
    if (!scenario_.follows.contains(lane)) return scheduler_.add(jobs);
    scheduler_.expect_jobs(lane, true);
    held_[lane] = std::move(jobs);
  }

  bool release(LaneId lane, const std::vector<JobId>& jobs) {
    const LaneId first = scenario_.follows.at(lane);
    const auto is_its = [&](const auto& slot) { return slot.second.start.lane == first; };
    if (scheduler_.has_work(first) || std::ranges::any_of(slots_, is_its)) return false;
    scheduler_.expect_jobs(lane, false);
    scheduler_.add(jobs);
    return true;
  }

  using Wakeup = std::pair<double, SlotId>;

  const Scenario& scenario_;
  Scheduler scheduler_;
  std::map<SlotId, Slot> slots_;
  std::vector<std::set<SlotId>> on_device_;
  std::vector<char> listed_;
  std::map<LaneId, std::vector<JobId>> held_;
  std::set<JobId> returning_;
  std::set<SlotId> starting_;
  std::vector<SlotId> idle_;
  std::size_t wakeups_ = 0;
  WorkerId workers_ = 0;
  std::priority_queue<Wakeup, std::vector<Wakeup>, std::greater<>> events_;
};

}  // namespace testbay
