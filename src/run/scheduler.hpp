// Decides when a slot starts, on which device, and what it does next. It takes events and the time,
// and returns decisions: no process, no clock.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <variant>
#include <vector>

#include "run/job.hpp"
#include "run/pace.hpp"

namespace testbay {

struct LaneNeeds {
  std::vector<std::size_t> devices;  // any one of these; none for the CPU
  bool batched = false;              // each order is a process of its own
  Isolation isolation = Isolation::reuse;
  double warmup = 0;
};

struct Capacity {
  unsigned slots = 1;
  unsigned slots_per_device = 1;
  std::size_t devices = 0;
  bool eager = false;  // fill the slots while the tests are still being listed
};

// How an idle slot stands.
struct Readiness {
  enum class Worker { none, clean, used };
  Worker worker = Worker::clean;
  bool forked = false;
  bool can_fork = false;
};

struct SlotStart {
  SlotId slot = 0;
  LaneId lane = 0;
  std::vector<std::size_t> devices;
  bool traced = false;
};

enum class Move { wait, end_worker, fork, close };
using Decision = std::variant<Order, Move>;

class Scheduler {
 public:
  Scheduler(const Jobs& jobs, const std::vector<LaneNeeds>& lanes, Capacity capacity);

  void listed(LaneId lane);
  // The jobs must be of one lane, in order.
  void add(const std::vector<JobId>& jobs);
  // An order that needs a worker to itself.
  void add(Order order);
  // Takes back all the lane's work, and starts no more of its slots.
  std::vector<JobId> drop(LaneId lane);
  // Starts no more slots for the lane while it has any.
  void keep_to_present_slots(LaneId lane);
  // While held, only trials are handed out.
  void hold(bool held) { held_ = held; }

  std::optional<SlotStart> next_start(double now);
  Decision next(SlotId slot, const Readiness& readiness, double now);
  // Whether a slot that is still starting has nothing left to start for.
  bool is_needless(SlotId slot) const;

  void job_began(SlotId slot, double now);
  void order_done(SlotId slot, double now);
  void retire_worker(SlotId slot);
  void closing(SlotId slot);
  void closed(SlotId slot);

 private:
  using File = std::deque<JobId>;

  struct Lane {
    LaneNeeds needs;
    Pace pace;
    std::deque<File> files;
    std::size_t pending = 0;  // in `files` and in its slots' own
    std::deque<Order> orders;
    std::vector<SlotId> slots;  // less those that are closing
    bool listed = false;
    bool dropped = false;
    bool may_grow = true;
  };

  enum class Phase { starting, idle, waiting, running, closing };

  struct Slot {
    LaneId lane = 0;
    std::vector<std::size_t> devices;
    bool traced = false;
    Phase phase = Phase::starting;
    File own;  // the rest of the file that it is running, from which others may take the tail
    bool must_end_worker = false;
    bool warm = false;
    std::size_t begun = 0;  // of the present order
    double since = 0;
  };

  struct Wish {
    LaneId lane;
    bool traced;
  };

  std::optional<Wish> unserved_wish(bool within_capacity) const;
  std::optional<Wish> eager_wish() const;
  std::optional<Wish> paying_wish(double now) const;
  std::optional<std::vector<std::size_t>> free_devices(const Lane& lane) const;
  double mean_seconds(const Lane& lane, double now) const;
  std::deque<Order>::iterator order_for(const Slot& slot, const Readiness& readiness);
  bool find_work(Slot& slot, double now);
  std::vector<JobId> take_batch(Lane& lane, double now);
  Order begin(Slot& slot, Order order, double now);
  Move rest(Slot& slot);
  void sample(Slot& slot, double now);

  const Jobs& jobs_;
  Capacity capacity_;
  std::vector<Lane> lanes_;
  std::map<SlotId, Slot> slots_;
  std::vector<unsigned> slots_on_device_;
  SlotId next_slot_ = 0;
  bool held_ = false;
};

}  // namespace testbay
