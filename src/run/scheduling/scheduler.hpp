// Decides when a slot starts, on which devices, and what it does next. It takes events and the time,
// and returns decisions: no process, no clock.
//
// A slot gets all its devices at once or none, so slots cannot deadlock. Urgent work that does not fit
// lays a claim on some devices, where nothing else then starts that would keep it waiting.
#pragma once

#include <deque>
#include <limits>
#include <map>
#include <optional>
#include <unordered_map>
#include <utility>
#include <variant>
#include <vector>

#include "model/job.hpp"
#include "run/scheduling/backlog.hpp"
#include "run/scheduling/pace.hpp"
#include "run/scheduling/pool.hpp"

namespace testbay {

struct LaneNeeds {
  Shape listing;         // of the slot that lists its tests
  bool batched = false;  // each order is a process of its own
  double warmup = 0;
  // To start while the tests are still being listed, once that has taken `slow_listing` seconds.
  unsigned early_slots = 1;
  double slow_listing = 0;
  // The lanes of one group have no more than this many slots together.
  std::size_t group = 0;
  unsigned most_slots = std::numeric_limits<unsigned>::max();
};

struct Capacity {
  unsigned slots = 1;
  unsigned slots_per_device = 1;
  std::vector<DeviceSize> devices;
  double patience = 30;  // for memory that other programs hold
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
  ToolMode tool_mode = ToolMode::usual;
  std::vector<std::size_t> overrides;
  Ranks ranks;
  bool keep_pools = false;
};

enum class Move { wait, end_worker, fork, close };
using Decision = std::variant<Order, Move>;

// Work that has been taken back, since no device is left that could run it.
struct Stranded {
  std::vector<JobId> jobs;
  std::vector<Order> trials;
};

class Scheduler {
 public:
  Scheduler(const Jobs& jobs, Capacity capacity);

  // Lanes are numbered in the order in which they are added.
  void add_lane(const LaneNeeds& needs);
  void listed(LaneId lane);
  // A file's jobs must be in order.
  void add(const std::vector<JobId>& jobs);
  // An order that needs a worker to itself.
  void add(Order order);
  // Takes back all the lane's work, and starts no more of its slots.
  std::vector<JobId> drop(LaneId lane);
  // Starts no more slots for the lane while it has any.
  void keep_to_present_slots(LaneId lane);
  // While held, only trials are handed out.
  void hold(bool held) { version_ += std::exchange(held_, held) == held ? 0 : 1; }
  bool has_work() const;
  bool has_work(LaneId lane) const;

  std::optional<SlotStart> next_start(double now);
  Decision next(SlotId slot, const Readiness& readiness, double now);
  // Whether a slot that is still starting has nothing left to start for.
  bool is_needless(SlotId slot) const;
  Stranded take_stranded(double now);

  void job_began(SlotId slot, double now);
  void order_done(SlotId slot, double now);
  void retire_worker(SlotId slot);
  // Its promise ends with it, so whatever it still holds counts as another program's.
  void worker_gone(SlotId slot) { promise(slots_.at(slot), {}); }
  void closing(SlotId slot);
  void closed(SlotId slot);

  // What the slot's worker has been seen to hold on each of its devices.
  void measured(SlotId slot, std::uint64_t bytes);
  std::uint64_t promised(SlotId slot, std::size_t device) const;
  // Whether another worker has held memory on its devices during its present or last order.
  bool was_crowded(SlotId slot) const;
  void set_foreign(std::size_t device, std::uint64_t bytes);
  void pause_device(std::size_t device, bool paused) { pool_.pause(device, paused); }
  void retire_device(std::size_t device);
  // How many more slots the host's memory has room for, beyond those without which work would wait.
  void set_host_room(std::size_t slots) { host_room_ = slots; }

 private:
  using Devices = std::vector<std::size_t>;
  using QueueId = std::size_t;

  struct Lane {
    LaneNeeds needs;
    Pace pace;
    QueueId listing_queue = 0;
    std::optional<double> listing_since;
    bool listed = false;
    bool dropped = false;
    bool may_grow = true;
  };

  struct WaitingOrder {
    Order order;
    Demand demand;
  };

  // The jobs of one lane that have one shape.
  struct Queue {
    LaneId lane = 0;
    Shape shape;
    Backlog backlog;
    Load load;  // in the backlog and in its slots' own pieces
    std::deque<WaitingOrder> orders;
    std::vector<SlotId> slots;  // less those that are closing
    std::uint64_t most_declared = 0;
    std::uint64_t best_room = 0;  // what its roomiest lease would offer if we ran nothing else
    std::optional<double> short_of_room_since;
  };

  enum class Phase { starting, idle, waiting, running, closing };

  struct Slot {
    QueueId queue = 0;
    Devices devices;
    ToolMode tool_mode = ToolMode::usual;
    Phase phase = Phase::starting;
    Piece own;  // the rest of the piece that it is running, from which others may take the tail
    std::optional<double> probing_since;  // it runs the head of `own`, whose time decides if that is split
    Holding holding;
    Demand running;
    std::uint64_t kept =
        0;  // what its worker holds between jobs: as measured, or else the most it was promised
    bool is_measured = false;
    std::uint64_t pool_clock = 0;
    bool entitled =
        false;  // to what it was promised when its worker started, whatever has been claimed since
    std::uint64_t waited_at_version = 0;
    bool must_end_worker = false;
    bool warm = false;
    std::size_t begun = 0;  // of the present order
    double since = 0;
    double expected_end = 0;  // of the present order, by history

    bool has_work() const { return phase == Phase::running || !own.jobs.empty(); }
  };

  struct Wish {
    QueueId queue = 0;
    ToolMode tool_mode = ToolMode::usual;
    Demand demand;
    Devices devices;
  };

  struct Claim {
    QueueId queue = 0;
    Demand demand;
    Devices devices;
  };

  // queues.cpp: the work that waits.
  QueueId queue_for(LaneId lane, const Shape& shape);
  unsigned most_slots(const Queue& queue) const {
    return std::min(capacity_.slots, lanes_[queue.lane].needs.most_slots);
  }
  bool has_work(const Queue& queue) const;
  bool is_batched(const Queue& queue) const {
    return lanes_[queue.lane].needs.batched || queue.shape.ranks.count > 0;
  }
  void count(Queue& queue, const Job& job, bool added);
  std::vector<JobId> take_back(Queue& queue);
  double mean_seconds(const Queue& queue, double now) const;

  // scheduler.cpp: what a slot does next.
  std::deque<WaitingOrder>::iterator order_for(const Slot& slot, const Readiness& readiness);
  const Demand& next_demand(const Slot& slot) const;
  bool find_work(Slot& slot, double now);
  bool steal(Slot& slot, double now);
  bool needs_probe(const Slot& slot, const Piece& piece) const;
  Order take_probe(Slot& slot, double now);
  void follow_probe(Slot& slot, double now, bool has_ended);
  Order take_batch(Slot& slot, double now);
  Order begin(Slot& slot, Order order, Demand demand, double now);
  Move rest(Slot& slot, const Readiness& readiness, double now);
  static Move end_worker(Slot& slot);
  std::uint64_t version_for(const Slot& slot) const;
  void give_back_own(Slot& slot);
  void sample(Slot& slot, double now);

  // starts.cpp: when a slot starts.
  bool has_ordinary_work(QueueId id) const;
  bool is_at_limit(const Queue& queue) const;
  std::vector<Wish> unserved_wishes() const;
  std::optional<Wish> paying_wish(double now) const;
  std::optional<Wish> early_wish(double now) const;
  std::optional<Wish> wish_for_backlog(QueueId id, double mean) const;
  bool make_way(const Slot& slot, unsigned least_gpus);

  // packing.cpp: what fits where.
  Demand within_reach(const Queue& queue, Demand demand) const;
  Holding claim_against(QueueId queue, const Demand& demand, std::size_t device) const;
  bool fits(const Slot& slot, const Demand& demand) const;
  std::optional<Devices> lease_for(QueueId id, const Demand& demand, const Slot* without = nullptr) const;
  bool keeps_largest_out(const Slot& slot) const;
  std::uint64_t preferred_size(const Slot& slot, std::uint64_t room) const;
  Appetite appetite_of(const Slot& slot) const;
  std::uint64_t fair_share(const Queue& queue) const;
  double critical_seconds() const;
  void promise(Slot& slot, const Holding& holding);
  void survey(Queue& queue) const;
  std::optional<Demand> most_pressing(const Queue& queue) const;
  std::vector<double> times_of_room(const Demand& demand) const;
  void update_claim();

  const Jobs& jobs_;
  Capacity capacity_;
  Pool pool_;
  std::vector<Lane> lanes_;
  std::deque<Queue> queues_;
  std::map<std::pair<LaneId, Shape>, QueueId> queue_ids_;
  std::unordered_map<SlotId, Slot> slots_;
  std::vector<std::vector<SlotId>> slots_on_device_;
  std::map<std::size_t, unsigned> slots_in_group_;
  std::optional<Claim> claim_;
  std::optional<QueueId> favoured_;  // a slot has closed to make a place for it
  std::uint64_t version_ = 0;        // of the work and the claim
  // Of all the work with history that has yet to be handed out.
  double seconds_left_ = 0;
  double byte_seconds_left_ = 0;
  std::size_t host_room_ = std::numeric_limits<std::size_t>::max();
  SlotId next_slot_ = 0;
  bool held_ = false;
};

}  // namespace testbay
