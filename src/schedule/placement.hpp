// Decides what fits on which device. It owns each slot's lease and the memory that the slot is promised.
//
// A slot gets all its devices at once or none, so slots cannot deadlock. Urgent work that does not fit lays a
// claim on some devices, and nothing else then starts there that would keep it waiting.
#pragma once

#include <deque>
#include <optional>
#include <set>
#include <vector>

#include "schedule/queues.hpp"

namespace testbay {

using Devices = std::vector<std::size_t>;

class Placement {
 public:
  struct Claim {
    QueueId queue = 0;
    Demand demand;
    Devices devices;
  };

  explicit Placement(const Queues& queues);

  // Call after a queue may have been added.
  void survey_new_queues();
  void set_foreign(std::size_t device, std::uint64_t bytes);
  void pause_device(std::size_t device, bool paused) { pool_.pause(device, paused); }
  void retire_device(std::size_t device);
  void update_claim();
  const std::optional<Claim>& claim() const { return claim_; }

  // The devices for a new slot, if there is room. `without` is a slot that would close first. Those in
  // `leaving` will have closed before it is ready, so their places count as free, though not their memory.
  std::optional<Devices> lease_for(QueueId id, const Demand& demand, std::optional<SlotId> without = {},
                                   const std::set<SlotId>& leaving = {}) const;
  // What the queue's roomiest lease would offer if we ran nothing else.
  std::uint64_t best_room(QueueId id) const { return best_rooms_[id]; }
  // Whether enough of its devices still answer.
  bool has_devices(const Queue& queue) const;
  // An estimate that no device can meet asks for a device to itself.
  Demand within_reach(QueueId id, Demand demand) const;

  // The life of a slot.
  void open(SlotId slot, Devices devices, const Demand& demand);
  // Its next worker gets this much, whatever is claimed meanwhile.
  void promise_to_next_worker(SlotId slot, const Demand& demand);
  void begin(SlotId slot, Demand demand, double expected_end);
  void end(SlotId slot) { leases_[slot].running = {}; }
  void rest(SlotId slot, bool has_worker);
  // The slot's last worker has ended, and has let go of its memory.
  void forget_worker(SlotId slot, bool has_new_one);
  void end_promise(SlotId slot) { promise(leases_[slot], {}); }
  void close(SlotId slot);
  // What the slot's worker has been seen to hold on each of its devices.
  void measured(SlotId slot, std::uint64_t bytes);

  const Devices& devices(SlotId slot) const { return leases_[slot].devices; }
  std::uint64_t promised(SlotId slot, std::size_t device) const;
  bool fits(SlotId slot, const Demand& demand) const;
  PieceFilter filter_for(SlotId slot) const;
  // Whether another worker has held memory on its devices during its present or last assignment.
  bool was_crowded(SlotId slot) const;
  // Whether one of its devices has as many slots as it may.
  bool is_on_full_device(SlotId slot) const;
  // Whether it could take none of its queue's work even if it had its devices to itself.
  bool is_too_small(SlotId slot) const;
  // Whether only idle workers, this slot's among them, keep the queue's largest piece off its device.
  bool keeps_largest_out(SlotId slot) const;
  // Whether the memory that its idle worker holds keeps other work waiting.
  bool is_in_the_way(SlotId slot) const;
  // It differs whenever what fits in the slot may have changed.
  std::uint64_t version(SlotId slot) const;

 private:
  struct Lease {
    Devices devices;
    Holding holding;
    Demand running;
    std::uint64_t kept = 0;  // by its worker between jobs: as measured, or else the most that it was promised
    bool is_measured = false;
    bool outranks_claims = false;  // for what it was promised when its worker started
    std::uint64_t pool_clock = 0;
    double expected_end = 0;  // of the present assignment, by history
  };

  void survey_all();
  void promise(Lease& lease, const Holding& holding);
  Holding claim_against(QueueId queue, const Demand& demand, std::size_t device) const;
  std::uint64_t preferred_size(SlotId slot, std::uint64_t room) const;
  std::optional<Demand> most_pressing(QueueId id) const;
  bool will_get_room(QueueId id, const Demand& demand) const;
  Devices soonest_free(const Queue& queue, const Demand& demand) const;

  const Queues& queues_;
  MemoryPool pool_;
  std::deque<Lease> leases_;                // by slot
  std::vector<std::uint64_t> best_rooms_;   // by queue
  std::vector<std::vector<SlotId>> slots_;  // by device
  std::optional<Claim> claim_;
  std::uint64_t claims_changed_ = 0;
};

}  // namespace testbay
