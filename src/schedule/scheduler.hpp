// Decides what each slot does next. It takes events and the time, and returns decisions: no process, no
// clock.
//
// It is the only way into this folder, and owns the four classes that it consults: Queues (what waits),
// Placement (what fits where), SlotStarter (when to add a slot) and Splitter (where to cut a file).
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <variant>
#include <vector>

#include "schedule/placement.hpp"
#include "schedule/queues.hpp"
#include "schedule/slot_starter.hpp"
#include "schedule/splitter.hpp"

namespace testbay {

struct SlotStart {
  SlotId slot = 0;
  LaneId lane = 0;
  Devices devices;
  ToolMode tool_mode = ToolMode::usual;
  Shape shape;
};

enum class Move { wait, end_worker, fork, close };
using Decision = std::variant<Assignment, Move>;

// Work that has been taken back, since no device has room for it.
struct Stranded {
  std::vector<JobId> jobs;
  std::vector<Assignment> trials;
};

class Scheduler {
 public:
  Scheduler(const Jobs& jobs, Capacity capacity) : jobs_(jobs), queues_(jobs, std::move(capacity)) {}

  // Lanes are numbered in the order in which they are added.
  void add_lane(const LaneNeeds& needs);
  void listed(LaneId lane) { queues_.lane(lane).listed = true; }
  // While its jobs are held back, a lane's idle workers stay unless another lane could use their place.
  void expect_jobs(LaneId lane, bool expects) {
    queues_.lane(lane).expects_jobs = expects;
    queues_.note_change();
  }
  // A file's jobs must be in order.
  void add(const std::vector<JobId>& jobs);
  // A trial, or jobs that need a worker to themselves.
  void add(Assignment assignment);
  // Takes back all the lane's work, and starts no more of its slots.
  std::vector<JobId> drop(LaneId lane);
  // Starts no more slots for the lane while it has any.
  void keep_to_present_slots(LaneId lane) { queues_.lane(lane).may_grow = false; }
  // While held, only trials are handed out.
  void hold(bool held) { queues_.hold(held); }
  bool has_work(LaneId lane) const;

  std::optional<SlotStart> next_start(double now);
  Decision next(SlotId id, const Readiness& readiness, double now);
  // What the slot's next worker is being started for; null if it is for ordinary work.
  const Assignment* reserved_for(SlotId id) const;
  // Whether a slot that is still starting has nothing left to start for.
  bool is_needless(SlotId id) const;
  Stranded take_stranded(double now);

  void job_began(SlotId id, double now);
  void assignment_done(SlotId id, double now);
  void retire_worker(SlotId id);
  void closing(SlotId id) { queues_.mark_closing(id); }
  void closed(SlotId id);

  // For news of the devices and their memory.
  Placement& placement() { return placement_; }
  void set_host_room(std::size_t slots) { starter_.set_host_room(slots); }

 private:
  using PendingPlace = std::deque<Pending>::iterator;

  void take_note(SlotId id, const Readiness& readiness, double now);
  std::optional<Decision> serve_reserved(SlotId id, const Readiness& readiness, double now);
  PendingPlace pending_for(SlotId id, const Readiness& readiness);
  Decision reserve(SlotId id, const PendingPlace& place, const Readiness& readiness, double now);
  bool is_cheap_to_replace_worker(SlotId id, const Readiness& readiness) const;
  std::optional<Decision> serve_as_other_worker(SlotId id, const Readiness& readiness, double now);
  bool find_work(SlotId id, double now);
  const Demand& next_demand(const SlotWork& slot) const;
  Assignment assign_own(SlotId id, double now);
  Assignment begin(SlotId id, Pending work, double now);
  Move rest(SlotId id, const Readiness& readiness, double now);
  Move fork(SlotId id, const Demand& demand);
  Move end_worker(SlotId id, const char* reason);
  void sample(SlotWork& slot, double now);

  const Jobs& jobs_;
  Queues queues_;
  Placement placement_{queues_};
  SlotStarter starter_{queues_, placement_};
  Splitter splitter_{jobs_, queues_};
  std::vector<Assignment> refused_trials_;
  std::map<QueueId, double> short_of_room_since_;
};

}  // namespace testbay
