// Owns the open slots, and has each do what the scheduler decides for it.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "exec/memory_watch.hpp"
#include "exec/slot.hpp"
#include "run/publisher.hpp"
#include "run/timeline.hpp"

namespace testbay {

// A slot, and what the run knows of it.
struct OpenSlot {
  SlotId id = 0;
  LaneId lane = 0;
  std::vector<std::size_t> devices;
  std::unique_ptr<Slot> slot;
  SlotTimeline timeline;
  bool device_lost = false;
  bool has_worked = false;  // since its devices were last checked
  Assignment assignment;    // the latest
  double assigned_at = 0;
  double worker_started_at = 0;
  std::map<JobId, double> began_at;  // of the assignment's jobs that have no attempt yet
  // Attempts without a failure, which count only once the tool has closed in good order.
  std::vector<Tried> provisional;
  bool trial_passed = false;  // under the tool's present instance
};

class SlotPool {
 public:
  SlotPool(SlotContext& context, const Lanes& lanes, Scheduler& scheduler, MemoryWatch& memory,
           Publisher& publisher)
      : context_(context), lanes_(lanes), scheduler_(scheduler), memory_(memory), publisher_(publisher) {}

  std::map<SlotId, OpenSlot>& slots() { return slots_; }
  bool has_slot(LaneId lane) const;
  // One of the same lane that is not closing.
  bool has_other_slot(const OpenSlot& open) const;

  void start(const SlotStart& start, const LaneKnowledge& known);
  // Asks the scheduler what a slot that is not closing is to do. Returns whether anything came of it.
  // `failures` is how many tests have failed the run so far.
  bool direct(OpenSlot& open, std::size_t failures);
  void mark(OpenSlot& open, Activity activity);
  void close(OpenSlot& open, bool interrupt);
  // Call once their reports have been taken.
  void follow_closing();
  // Ends the servers that the stage's fixtures have left in closed slots.
  void end_strays(std::size_t stage) { hosts_.erase(stage); }

 private:
  void assign(OpenSlot& open, Assignment assignment, std::size_t failures);

  SlotContext& context_;
  const Lanes& lanes_;
  Scheduler& scheduler_;
  MemoryWatch& memory_;
  Publisher& publisher_;
  std::multimap<std::size_t, std::unique_ptr<Slot>> hosts_;  // by stage
  std::map<SlotId, OpenSlot> slots_;
};

}  // namespace testbay
