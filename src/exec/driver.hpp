// The part of a slot that talks to its workers. There are two: python_driver.hpp and batch_driver.hpp.
#pragma once

#include <optional>
#include <vector>

#include "exec/reports.hpp"
#include "exec/slot_process.hpp"

namespace testbay {

// What a slot lends its driver and its transport. All of it outlives them.
struct SlotParts {
  const SlotContext& context;
  const Lane& lane;
  const LaneKnowledge& known;
  SlotProcess& process;
  ToolSession& tool;
  std::vector<Report>& reports;
};

class Driver {
 public:
  virtual ~Driver() = default;

  // Empty unless it is waiting to be told what to do.
  virtual std::optional<Readiness> readiness() const = 0;
  // A driver that cannot be stopped between two tests gives up after `failures_allowed`, unless that is 0.
  virtual void run(const Assignment& assignment, std::size_t failures_allowed) = 0;
  virtual void end_worker() {}
  // `reserved` is what the new worker is for, or null for ordinary work.
  virtual void fork(const Assignment* /*reserved*/) {}
  // Ends the slot in good order. With `interrupt`, a test that is running is cut short, and clean-up is
  // hurried.
  virtual void close(bool interrupt) = 0;
  virtual bool is_closing() const = 0;
  virtual bool is_closed() const = 0;
  // Whether a test has left processes, such as a fixture's server, that last as long as the slot.
  virtual bool hosts_strays() const { return false; }

  // Reads whatever has arrived.
  virtual void pump() = 0;
  // Called at every tick, for what arrives in files and so wakes nobody.
  virtual void look() = 0;
  virtual void enforce(Watchdog::Step step) = 0;
};

}  // namespace testbay
