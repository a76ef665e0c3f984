// A slot is one process tree with one lease: a keeper, the tool if any, and one live worker.
// It does as it is told and reports what happens. Only the dispatcher draws conclusions.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "frameworks/python_worker.hpp"
#include "model/job.hpp"
#include "model/reproduction.hpp"
#include "os/keeper.hpp"
#include "plan/plan.hpp"
#include "run/scheduling/scheduler.hpp"
#include "run/slots/capture.hpp"
#include "run/slots/tool_instance.hpp"
#include "run/slots/watchdog.hpp"

namespace testbay {

namespace report {
struct Listed {
  std::vector<Test> tests;
  said::Ready about_suite = {};  // from a Python worker, less its tests
};
struct StartFailed {
  int status = 0;  // for the run, if there is no other listing
  std::string message;
  std::string log;
};
struct ForkFailed {};
struct Began {
  JobId job = 0;
};
// It did not fail, but whether that counts depends on how the tool closes.
struct Provisional {
  JobId job = 0;
};
struct Tried {
  JobId job = 0;
  Attempt attempt;
};
// These have no attempt that counts, and are to run again: as one batch of their own if `together`.
struct Returned {
  std::vector<JobId> jobs;
  bool together = false;
};
struct OrderDone {};
// What the worker's allocators hold now, and the most that they have held during the test.
struct Allocated {
  std::uint64_t held = 0;
  std::uint64_t peak = 0;
};
// Its processes do not die even of SIGKILL.
struct Stuck {};
// An error, or findings, that belong to the suite.
struct Problem {
  std::string message;
  std::vector<Finding> findings;
  std::string log;
};
// Findings from one of several tests. They are the suite's, unless a single test shows them again.
struct Unclaimed {
  std::vector<Finding> findings;
  std::string log;
};
struct ToolClosed {
  Closing closing;
  bool explained = false;  // if it closed badly, a test or the runner is known to be the cause
  std::string log;
  std::uint64_t print_limit = 0;
  SuppressedCounts suppressed;
};
}  // namespace report

using Report =
    std::variant<report::Listed, report::StartFailed, report::ForkFailed, report::Began, report::Provisional,
                 report::Tried, report::Returned, report::OrderDone, report::Allocated, report::Stuck,
                 report::Problem, said::Stop, report::Unclaimed, report::ToolClosed>;

// What the run has learned about a lane. Slots only read it.
struct LaneKnowledge {
  bool listed = false;
  bool templates = true;
  bool tool_hides_repeats = false;
  std::filesystem::path controller;  // the folder of its pytest controller, if it has one
  std::uint64_t print_limit = usual_print_limit;
  std::set<std::string> outside_findings;  // the origins of those that come from no test
};

// What all the slots of a run share.
struct Workshop {
  EventLoop& loop;
  const Plan& plan;
  const Jobs& jobs;
  std::filesystem::path folder;
  WorkerId workers_started = 0;
  std::set<unsigned> seats = {};  // the live Python slots' numbers, each the lowest that was free
  std::unique_ptr<Keeper> keeper_of_shared = {};

  // A temporary folder for all the workers, which goes even if the runner is killed.
  const std::filesystem::path& shared_folder();
  // Those that are the same for all of a lane's Python processes.
  PythonSettings python_settings(const Lane& lane);
};

class Slot {
 public:
  Slot(Workshop& workshop, const SlotStart& start, const LaneKnowledge& known);
  Slot(const Slot&) = delete;
  Slot& operator=(const Slot&) = delete;
  virtual ~Slot();

  // Empty unless it is waiting to be told what to do.
  virtual std::optional<Readiness> readiness() const = 0;
  // A slot that cannot be stopped between two tests gives up after `failures_allowed`, unless that is 0.
  virtual void run(const Order& order, std::size_t failures_allowed) = 0;
  virtual void end_worker() {}
  virtual void fork() {}
  // Ends it in good order. With `interrupt`, a test that is running is cut short, and clean-up is hurried.
  virtual void close(bool interrupt) = 0;
  void kill();
  // Enforces the time limits.
  void tick(double now);

  virtual bool closing() const = 0;
  virtual bool closed() const = 0;
  // Whether a test has left processes, such as a fixture's server, that last as long as this object.
  virtual bool hosts_strays() const { return false; }
  // Whether each order is a worker of its own.
  bool is_batched() const { return lane_.framework || ranks_.count > 0; }
  // What a person would put around a test's own command to run it as this slot does.
  Reproduction surroundings() const;
  pid_t keeper() const { return keeper_.pid(); }
  WorkerId worker() const { return worker_; }
  const std::vector<std::string>& devices() const { return devices_; }
  bool has_reports() const { return !reports_.empty(); }
  std::vector<Report> take_reports() { return std::exchange(reports_, {}); }

 protected:
  // Reads whatever has arrived.
  virtual void pump() = 0;
  // For what arrives in files, which wake nobody.
  virtual void look() {}
  virtual void enforce(Watchdog::Step step) = 0;

  void tell(Report report) { reports_.push_back(std::move(report)); }
  // Gives the next process its number, its log and an empty temporary folder.
  void begin_worker();
  Command in_place(Command command) const;
  // For the next worker, if the lane has a tool and `mode_` does not leave it out.
  void start_tool(bool host_backtraces, bool worker_synchronises);
  Command under_tool(Command command, unsigned rank = 0) const;
  PythonSettings python_settings(const std::string& socket);
  void tell_tool_closed(const Closing& closing, bool explained);
  void arm_for_test(const Job& job);
  void arm_for_startup();
  void give_up_on_tree();
  std::string timeout_message(bool of_test) const;
  Capture new_test_log(const Job& job) const;
  Attempt new_attempt(Purpose purpose, std::uint32_t position) const;
  // Lets any findings decide the outcome, and ends the log.
  void complete(Attempt& attempt, ToolNews news, Capture& log) const;
  // The message, then the last of the worker's output.
  std::string with_output(const std::string& message) const;

  Workshop& workshop_;
  const Lane& lane_;
  const LaneKnowledge& known_;
  Ranks ranks_;
  std::vector<Device> lease_;
  Keeper keeper_;
  Watchdog watchdog_;
  Environment environment_;
  Capture worker_log_;
  std::unique_ptr<ToolInstance> tool_;
  std::string tool_log_;
  ToolMode mode_;  // of the present or next worker
  unsigned seat_ = 0;

 private:
  bool keeps_pools() const { return shape_keeps_pools_ || mode_ == ToolMode::pooled; }
  bool has_pools_off() const;

  bool shape_keeps_pools_;
  std::vector<std::string> devices_;
  WorkerId worker_ = 0;
  double test_limit_ = 0;
  std::vector<Report> reports_;
};

std::unique_ptr<Slot> new_python_slot(Workshop& workshop, const SlotStart& start, const LaneKnowledge& known);
std::unique_ptr<Slot> new_batch_slot(Workshop& workshop, const SlotStart& start, const LaneKnowledge& known);
std::unique_ptr<Slot> new_rank_slot(Workshop& workshop, const SlotStart& start, const LaneKnowledge& known);

}  // namespace testbay
