// A slot is one process tree with one lease, which has one live worker at a time. It takes assignments and
// returns reports.
//
// It is made of a process (slot_process.hpp), a tool session (tool_session.hpp), and a driver for Python
// workers or for batches (driver.hpp). A batch is started through a transport, locally or as ranks
// (transport.hpp).
#pragma once

#include <memory>
#include <vector>

#include "exec/driver.hpp"
#include "model/reproduction.hpp"

namespace testbay {

class Slot {
 public:
  // Starts the first worker, or the listing. `reserved` is what that worker is for, or null for ordinary
  // work.
  Slot(SlotContext& context, const Lane& lane, const LaneKnowledge& known, const SlotStart& start,
       const Assignment* reserved);

  Driver& driver() const { return *driver_; }
  const SlotProcess& process() const { return process_; }
  // Whether each assignment is a worker of its own.
  bool is_batched() const { return parts_.lane.framework || process_.ranks().count > 0; }
  // What a person would put around a test's own command to run it as this slot does.
  Reproduction surroundings() const;

  // Enforces the time limits.
  void tick(double now);
  void kill();

  bool has_reports() const { return !reports_.empty(); }
  std::vector<Report> take_reports();

 private:
  std::vector<Report> reports_;
  ToolSession tool_;
  SlotProcess process_;
  SlotParts parts_;
  std::unique_ptr<Driver> driver_;
};

}  // namespace testbay
