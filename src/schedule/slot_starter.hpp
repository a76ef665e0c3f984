// Decides when a slot starts, and for which queue.
//
// Work that no present slot can do always gets one. Otherwise a slot starts only if the present ones will
// still be busy when it is ready, or while a slow listing has yet to end.
#pragma once

#include <limits>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "schedule/placement.hpp"
#include "schedule/queues.hpp"

namespace testbay {

struct SlotRequest {
  QueueId queue = 0;
  ToolMode tool_mode = ToolMode::usual;
  Demand demand;
  const char* reason = "";
  std::optional<std::size_t> pending = {};  // the place of the assignment that is to be reserved for it
  Devices devices = {};
};

class SlotStarter {
 public:
  SlotStarter(const Queues& queues, const Placement& placement) : queues_(queues), placement_(placement) {}

  // The slot to start now, with its devices. The caller must start it.
  std::optional<SlotRequest> next(double now);
  // Whether the slot should close, so that work with no slot can have its place. Only work for at least
  // `least_gpus` counts. If so, that work gets the next slot.
  bool should_make_way(SlotId id, unsigned least_gpus);
  // Whether an idle slot takes a place in which another would speed some work up.
  bool slows_others(SlotId id, double now) const;
  // How many more slots the host's memory has room for, beyond those without which work would wait.
  void set_host_room(std::size_t slots) { host_room_ = slots; }

 private:
  bool is_crowded(SlotId id) const;
  bool is_any_closing() const;
  std::vector<SlotRequest> for_unserved_work() const;
  void add_for_unserved_work(QueueId id, std::vector<SlotRequest>& requests) const;
  std::optional<SlotRequest> for_speed(double now) const;
  double gain_of_slot(const Queue& queue, double mean, double now) const;
  std::optional<SlotRequest> for_backlog(QueueId id, double mean, double now) const;
  std::set<SlotId> slots_that_end_before(QueueId id, double now) const;
  std::optional<SlotRequest> for_slow_listing(double now) const;

  const Queues& queues_;
  const Placement& placement_;
  std::map<LaneId, double> listing_since_;
  std::optional<QueueId> favoured_;  // a slot has closed to make a place for it
  std::size_t host_room_ = std::numeric_limits<std::size_t>::max();
};

}  // namespace testbay
