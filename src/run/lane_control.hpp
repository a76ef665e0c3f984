// Opens the run's lanes, keeps what has been learned about each, and ends them early: one that cannot run,
// those of a stage that is stopped, or all. It tells every part that holds a lane's work, so that they stay
// in step.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "jobs/precedence.hpp"
#include "run/slot_pool.hpp"
#include "run/tally.hpp"
#include "verdict/judge.hpp"

namespace testbay {

struct LaneState {
  LaneKnowledge known;
  bool is_running = true;         // until its stage has run all its tests
  bool needs_controller = false;  // at the end, although its ranks have had none
  std::vector<std::string> seed_args;
  std::size_t fingerprint = 0;  // of its listing
  unsigned failed_starts = 0;
  std::optional<std::string> abandoned;  // why none of its jobs can run
};

class LaneControl {
 public:
  // Whatever can hold a lane's jobs.
  struct Holders {
    Sharder& sharder;
    Precedence& precedence;
    Scheduler& scheduler;
    SlotPool& pool;
    Judge& judge;
  };

  // Opens the lanes that `lanes` has already.
  LaneControl(const Plan& plan, Lanes& lanes, const Holders& holders, const HistoryAdvisor& history,
              Tally& tally, Publisher& publisher);

  // These begin together.
  void add(Lanes lanes);
  // The lane for what concerns the stage's suite whatever the target and the tool.
  LaneId own_lane(std::size_t stage);
  const std::vector<LaneId>& lanes_of(std::size_t stage) const { return stages_[stage].lanes; }
  LaneState& state(LaneId lane) { return states_[lane]; }
  // Says it once for the lane's suite.
  void note(LaneId lane, const std::string& text) {
    publisher_.note_once(lanes_[lane].key.suite + ": " + text);
  }
  void stop_forking(LaneId lane);

  // Has jobs run again: as one assignment for a clean worker if `together`.
  void requeue(LaneId lane, Sequence jobs, bool together);
  // Fails the lane's suite, and each of its jobs that has yet to run.
  void abandon(LaneId lane, int status, const std::string& message, const std::string& log);
  // For jobs of a lane that has been abandoned.
  void give_up(LaneId lane, const Sequence& jobs);

  // The limit that the stage's framework has been given, such as pytest's -x. 0 for none.
  void limit_failures(std::size_t stage, std::size_t limit);
  bool has_failure_limit(std::size_t stage) const {
    return plan_.options.max_fail > 0 || stages_[stage].max_fail > 0;
  }
  void heed_failure_limits();
  void stop_session(LaneId lane, const said::Stop& stop, const std::string& log);
  // With `interrupt`, the tests that are running are cut short.
  void stop_run(const std::string& reason, bool interrupt);
  // These are empty unless the run, or the run or this stage, is ending early.
  const std::string& run_stopped() const { return run_stopped_; }
  const std::string& stopped(std::size_t stage) const {
    return run_stopped_.empty() ? stages_[stage].stopped : run_stopped_;
  }

 private:
  struct StageLanes {
    std::vector<LaneId> lanes;
    std::size_t max_fail = 0;
    std::string stopped;
  };

  void open_new_lanes();
  void stop_stage(std::size_t stage, const std::string& reason);
  Sequence end_lane(LaneId lane, bool interrupt);

  const Plan& plan_;
  Lanes& lanes_;
  Holders holders_;
  const HistoryAdvisor& history_;
  Tally& tally_;
  Publisher& publisher_;
  std::deque<LaneState> states_;
  std::vector<StageLanes> stages_;
  std::string run_stopped_;
};

}  // namespace testbay
