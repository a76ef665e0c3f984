// The work that waits, and the slots that share it. A queue has the jobs of one lane that have one shape.
//
// Each job that has yet to be handed out is in one place: its queue's backlog, the piece that a slot is
// working through, or a pending assignment. `Queue::load` counts the first two.
#pragma once

#include <deque>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "model/job.hpp"
#include "schedule/backlog.hpp"
#include "schedule/memory_pool.hpp"
#include "schedule/pace.hpp"

namespace testbay {

using QueueId = std::size_t;

constexpr std::uint64_t unlimited_bytes = std::numeric_limits<std::uint64_t>::max() - 1;

struct LaneNeeds {
  Shape listing;         // of the slot that lists its tests
  bool batched = false;  // each assignment is a process of its own
  double warmup = 0;     // the seconds in which a process makes its GPU context
  // To start while the tests are still being listed, once that has taken `slow_listing` seconds.
  unsigned early_slots = 1;
  double slow_listing = 0;
  // The lanes of one group have no more than this many slots together.
  std::size_t group = 0;
  unsigned most_slots = std::numeric_limits<unsigned>::max();
  std::string name = {};
  unsigned most_useful_slots = std::numeric_limits<unsigned>::max();  // of this lane; more would be no faster
};

struct Capacity {
  unsigned slots = 1;
  unsigned slots_per_device = 1;
  std::vector<DeviceSize> devices;
  double patience = 30;  // for memory that other programs hold
};

// How a slot stands when it asks what to do next.
struct Readiness {
  enum class Worker { none, clean, used };
  Worker worker = Worker::clean;
  bool forked = false;
  bool can_fork = false;
  bool forks_have_tests = false;  // its template has collected them, so a fork is ready at once
  bool narrowed = false;          // its worker has collected only the files of the reserved assignment
  WorkerId id = 0;
};

// An assignment that waits for a worker to itself: a trial, or jobs that have to run together.
struct Pending {
  Assignment assignment;
  Demand demand;
};

struct LaneWork {
  LaneNeeds needs;
  Pace pace;
  QueueId listing_queue = 0;
  bool listed = false;
  bool expects_jobs = false;  // that are held back, so its idle workers stay while they are in nobody's way
  bool dropped = false;
  bool may_grow = true;
};

struct Queue {
  LaneId lane = 0;
  Shape shape;
  bool batched = false;
  unsigned most_slots = 1;
  // What each of a device's workers can have when all are there. A job that needs more keeps some out.
  std::uint64_t fair_share = unlimited_bytes;
  Backlog backlog;
  Load load;
  std::deque<Pending> pending;
  std::vector<Pending>
      for_other_workers;      // trials that any worker but one can run, once it has no other work
  std::vector<SlotId> slots;  // less those that are closing
  std::uint64_t most_declared = 0;

  bool has_assignments() const { return !pending.empty() || !for_other_workers.empty(); }
  // Whether no slot that runs ordinary work can fork the worker.
  bool needs_new_slot(const Assignment& assignment) const {
    return !batched && (assignment.worker == WorkerNeed::fresh || assignment.worker == WorkerNeed::unforked ||
                        assignment.tool_mode() != ToolMode::usual);
  }
};

enum class SlotPhase { starting, idle, waiting, running, closing };

// What a slot is doing, and has yet to do.
struct SlotWork {
  QueueId queue = 0;
  ToolMode tool_mode = ToolMode::usual;
  SlotPhase phase = SlotPhase::starting;
  double since = 0;
  Piece own;                            // the rest of the piece that it is running; others may take the tail
  std::optional<double> probing_since;  // it runs the head of `own`, whose time decides if that is split
  std::optional<Pending> reserved;      // its next worker is being started for this
  std::optional<WorkerId> worker;       // its live one, unless that is to end
  bool has_first_worker = true;         // which was not forked, and is not to end
  bool must_end_worker = false;
  bool runs_trial = false;
  bool has_worked = false;
  bool warm = false;      // its worker has run a test, and so has its context
  std::size_t begun = 0;  // of the present assignment
  std::uint64_t waited_at_version = 0;

  bool has_work() const { return phase == SlotPhase::running || !own.jobs.empty(); }
};

class Queues {
 public:
  Queues(const Jobs& jobs, Capacity capacity) : jobs_(jobs), capacity_(std::move(capacity)) {}

  // Lanes are numbered in the order in which they are added.
  void add_lane(const LaneNeeds& needs);
  // A file's jobs must be in order.
  void add(const std::vector<JobId>& jobs);
  void add(Assignment assignment);
  // These jobs of the queue's load have been given to a worker.
  void hand_out(Queue& queue, const Sequence& jobs);
  // Returns the rest of the slot's piece to the backlog.
  void give_back_piece(SlotWork& slot);
  void give_back_reserved(SlotWork& slot);
  // These two empty the queue: of its load, and of its assignments.
  std::vector<JobId> take_load(Queue& queue);
  std::vector<Assignment> take_assignments(Queue& queue);

  SlotId open_slot(QueueId queue, ToolMode tool_mode, double now);
  void mark_closing(SlotId slot);
  void remove_slot(SlotId slot);

  // While held, only pending assignments are handed out.
  void hold(bool held) { version_ += std::exchange(held_, held) == held ? 0 : 1; }
  bool is_held() const { return held_; }
  // It differs whenever a slot that waits may find something new to do.
  std::uint64_t version() const { return version_; }
  void note_change() { ++version_; }

  const Capacity& capacity() const { return capacity_; }
  std::size_t size() const { return queues_.size(); }
  Queue& operator[](QueueId id) { return queues_[id]; }
  const Queue& operator[](QueueId id) const { return queues_[id]; }
  const std::vector<LaneWork>& lanes() const { return lanes_; }
  LaneWork& lane(LaneId id) { return lanes_.at(id); }
  const LaneWork& lane(LaneId id) const { return lanes_[id]; }
  SlotWork& slot(SlotId id) { return slots_[id]; }
  const SlotWork& slot(SlotId id) const { return slots_[id]; }
  const std::vector<SlotId>& live_slots() const { return live_slots_; }

  bool has_work(const Queue& queue) const;
  // Whether the lanes of the queue's group have as many slots as they may.
  bool is_at_limit(const Queue& queue) const;
  template <class Holds>
  bool any_slot(const Queue& queue, const Holds& holds) const {
    return std::ranges::any_of(queue.slots, [&](SlotId id) { return holds(slots_[id]); });
  }
  // What a job without history is expected to take.
  double mean_seconds(const Queue& queue, double now) const;
  // The same for the rest of a slot's piece, whose jobs may be much slower than the lane's `mean`.
  double mean_seconds(const SlotWork& slot, double mean, double now) const;
  // What the rest of a slot's piece, and the queue's whole load, are expected to take.
  double seconds_of_piece(const SlotWork& slot, double mean, double now) const;
  double seconds_of_load(const Queue& queue, double mean, double now) const;
  // Of all the work with history that has yet to be handed out.
  double seconds_left() const { return seconds_left_; }
  double byte_seconds_left() const { return byte_seconds_left_; }
  // A piece that takes this long may decide when the run ends.
  double critical_seconds() const;

 private:
  QueueId queue_for(LaneId lane, const Shape& shape);
  void count(Queue& queue, const Job& job, bool added);

  const Jobs& jobs_;
  Capacity capacity_;
  std::vector<LaneWork> lanes_;
  std::deque<Queue> queues_;
  std::map<std::pair<LaneId, Shape>, QueueId> queue_ids_;
  std::deque<SlotWork> slots_;
  std::vector<SlotId> live_slots_;
  std::map<std::size_t, unsigned> slots_in_group_;
  std::uint64_t version_ = 0;
  double seconds_left_ = 0;
  double byte_seconds_left_ = 0;
  bool held_ = false;
};

}  // namespace testbay
