// A slot whose workers are programs that each run one batch of tests.
//
// Nothing waits for the runner between two of a batch's tests, so under a tool a batch can prove only
// that all of them are clean. After a finding its tests run again in smaller batches.
//
// A failure hides what the program's exit status would have said of the other tests, such as that one has
// leaked. Where the failure may be excused, an exit check runs the others again, for that status alone.
#pragma once

#include <map>

#include "run/slots/slot.hpp"

namespace testbay {

class BatchSlot : public Slot {
 public:
  BatchSlot(Workshop& workshop, const SlotStart& start, const LaneKnowledge& known)
      : Slot(workshop, start, known) {}

  // Lists the lane's tests, unless that has been done.
  void open();
  std::optional<Readiness> readiness() const override {
    return state_ == State::idle ? std::optional(Readiness{}) : std::nullopt;
  }
  void run(const Order& order, std::size_t failures_allowed) override;
  void close(bool interrupt) override;

  bool closing() const override { return closing_; }
  bool hosts_strays() const override { return hosts_strays_; }
  bool closed() const override { return state_ == State::closed; }

 protected:
  // How a worker has ended.
  struct Ending {
    std::optional<ProcessEnd> program;  // empty if the tool ended first
    std::string account;                // as in "the program exited with status 3"
    Closing closing;
    bool was_stopped = false;  // by the slot, for a cause that it has reported
    bool was_refused = false;  // it was not the launch that was asked for
  };

  // The steps in which ranks differ from one process.
  virtual BatchFramework& framework() { return *lane_.framework; }
  virtual std::optional<Command> start_listing();
  // Throws an Error.
  virtual report::Listed read_listing(const ProcessEnd& end);
  // Sets `batch_`.
  virtual Command start_batch(const std::vector<const Test*>& tests);
  virtual Ending read_ending(const ProcessEnd& outermost, const std::optional<std::string>& timed_out);
  virtual void add_evidence(std::size_t /*test*/, Attempt& /*attempt*/) {}
  virtual std::string with_cause(const std::string& message) const { return with_output(message); }
  virtual void forget_worker() { batch_.reset(); }

  void pump() override;
  void enforce(Watchdog::Step step) override;
  void abandon() { watchdog_.stop(Watchdog::Cause::abandoned, Watchdog::Step::kill, now()); }
  Capture& log_of(std::optional<std::size_t> test);
  const Job& job_of(std::size_t test) const { return workshop_.jobs[run_.jobs[test]]; }
  BatchPlace place();

  std::unique_ptr<Batch> batch_;

 private:
  enum class State { idle, listing, running, closed };

  // Tests are named by their place in `jobs`.
  struct BatchRun {
    Purpose purpose = Purpose::ordinary;
    bool is_exit_check = false;  // then its tests have their verdicts, and only problems are told
    std::vector<JobId> jobs;
    std::vector<std::uint32_t> positions;
    std::vector<bool> has_verdict;
    std::vector<JobId> begun;  // in the order in which they did
    std::optional<std::size_t> running;
    double running_since = 0;
    // By `machine_time`: the earliest at which each test can have begun, and when the process ended.
    std::map<std::size_t, double> began_after;
    double ended_at = 0;
    std::map<std::size_t, Capture> logs;
    std::vector<JobId> failed;
    std::vector<JobId> passed;
    bool has_problem = false;
    std::size_t failures_allowed = 0;
    // Under a tool, nothing is told until it is known whether the batch was clean.
    std::vector<report::Tried> held;
    std::vector<report::Problem> held_problems;
    ToolNews inside;
    std::vector<std::string> outside_origins;
    std::size_t clean_until = 0;  // of `begun`
  };

  bool has_shim() const { return tool_ && lane_.tool->traits().is_parent; }
  std::vector<const Test*> tests_of(const std::vector<JobId>& jobs) const;
  void start(BatchRun run);
  std::vector<JobId> jobs_to_check() const;
  OutputSink output_sink();
  void end_listing(const ProcessEnd& end);
  void follow();
  void take_progress(bool even_after_timeout = false);
  void handle(const progress::Began& began);
  void handle(const progress::Between& between);
  void handle(const progress::Failing& /*failing*/) {}
  void handle(const progress::Output& output);
  void handle(progress::Problem& problem);
  void handle(progress::Verdict& verdict);
  bool has_overrun(const progress::Verdict& verdict) const;
  void watch_tool(bool at_rest);
  void end_batch(const ProcessEnd& outermost);
  void end_running_test(std::size_t test, const Ending& ending);
  void blame_unstarted(const std::string& how);
  void tell_held(const Closing& closing);
  void search_for_findings();

  State state_ = State::idle;
  std::string lister_;    // the program that lists the tests
  double last_read_ = 0;  // by `machine_time`; what is read next has happened since
  bool closing_ = false;
  bool hosts_strays_ = false;
  BatchRun run_;
};

}  // namespace testbay
