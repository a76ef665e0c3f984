// Numbers the jobs, publishes each result once, and adds them up to the run's exit status.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "model/event.hpp"
#include "model/job.hpp"
#include "plan/needs.hpp"
#include "plan/plan.hpp"
#include "run/divider.hpp"
#include "run/results/experience.hpp"
#include "run/results/rounds.hpp"

namespace testbay {

class Tally {
 public:
  using Publish = std::function<void(Event)>;

  Tally(const Plan& plan, std::filesystem::path folder, Jobs& jobs, Experience& experience, Publish publish);

  struct Added {
    std::vector<JobId> to_run;
    std::vector<std::vector<JobId>>
        in_order;  // of a rerun: each has to share a worker, and is not in `to_run`
    std::vector<std::pair<JobId, bool>> decided;  // each with whether it has failed
    std::set<std::string> tools;                  // all that these tests should run under, with "" for none
  };
  Added add_tests(LaneListing listing);
  void finish(JobId job, Result result);
  void finish(JobId job, Outcome outcome, const std::string& message, const std::string& log = "");
  // A companion has no result of its own, but a rerun must not end well if one that had passed now fails.
  void check_companion(JobId job, const Attempt& attempt);
  bool is_finished(JobId job) const { return finished_.at(job); }

  // Those that have finished since the last call, each with whether it has failed or never ran.
  std::vector<std::pair<JobId, bool>> take_finished() { return std::exchange(newly_finished_, {}); }
  // Reports the lane's suite as not run, test by test if its tests are known.
  void block(LaneId lane, const std::string& reason);

  // All that goes wrong in a lane outside its tests makes one result.
  void blame_suite(LaneId lane, const std::string& message, std::vector<Finding> findings,
                   const std::string& log);
  // As `blame_suite`, and the run ends with this status.
  void fail_setup(LaneId lane, int status, const std::string& message, const std::string& log);
  // Findings that are the suite's if, when the run ends, no test has shown them.
  void keep_unclaimed(LaneId lane, std::vector<Finding> findings, const std::string& log);
  // An instance of the lane's tool has closed in good order, after at least one test had passed.
  void count_tool_instance(LaneId lane, bool checked_anything, const std::string& log);

  // The suite's own framework takes it for a success that it has no tests.
  void accept_no_tests(std::size_t stage) { stages_[stage].accepts_no_tests = true; }

  // Those that fail the run.
  std::size_t failures() const { return failures_; }
  std::size_t failures_in(std::size_t stage) const { return stages_[stage].failures; }
  // Whether any of those is not advisory.
  bool blocks(std::size_t stage) const { return stages_[stage].blocks; }
  // Publishes what could be known only once the lane's tests have ended.
  void end_lane(LaneId lane);
  // What a required suite has fallen short of; empty if nothing.
  std::string shortfall_of(std::size_t stage) const;
  // Of a rerun, the tests that had failed and that no listing has had; empty if there are none.
  std::string describe_vanished() const;
  // Publishes what could be known only at the end, and returns the exit status.
  int conclude();
  // By tool, whether it has checked anything. Without those that have had no pass to vouch for.
  std::map<std::string, bool> tools_checked() const;

 private:
  struct LaneTally {
    std::optional<JobId> own_job;
    Result own_result;
    std::set<std::string> messages;
    std::set<std::string> claimed;
    std::vector<std::pair<Finding, std::string>> unclaimed;  // each with its log
    std::vector<std::string> unchecked_logs;
  };

  struct StageTally {
    std::size_t failures = 0;
    bool blocks = false;
    bool accepts_no_tests = false;
    std::size_t ran = 0;
    std::size_t selected = 0;
    std::size_t left_out_by_request = 0;
    std::size_t short_of_gpus = 0;
    std::size_t elsewhere = 0;  // in another shard, or settled by an earlier run
  };

  LaneTally& tally_of(LaneId lane);
  StageTally& stage_of(LaneId lane) { return stages_[plan_.lanes[lane].stage]; }
  bool is_advisory(LaneId lane) const { return plan_.lanes[lane].advisory; }
  void count_failure(LaneId lane);
  std::shared_ptr<const Shape> share(Shape shape);
  JobId add_job(LaneId lane, Test test, bool is_companion = false);
  const Remainder::OfLane& remainder_in(LaneId lane) const;
  bool notice(LaneId lane, const std::string& id);
  void add_quick_companions(JobId first, Added& added) const;
  void set_apart_in_order(JobId first, JobId end, Added& added) const;
  void add_rounds(JobId first, Added& added);
  void finish_round(JobId job, Result result);
  void conclude_job(JobId job, Result result);
  void equip(Job& job, selection::Runs needs);
  void publish_result(JobId job, Result result);
  void report_unchecked();

  const Plan& plan_;
  std::filesystem::path folder_;
  Jobs& jobs_;
  Experience& experience_;
  Publish publish_;
  std::vector<bool> finished_;
  JobId numbers_given_ = 0;
  std::map<JobId, std::pair<JobId, Rounds>> rounds_;   // by number, with one of its jobs
  std::set<std::pair<LaneKey, std::string>> awaited_;  // the tests that had failed, until they are listed
  std::map<LaneId, LaneTally>
      lanes_;  // a suite with several binaries has several lanes, and the first stands for all
  std::map<Shape, std::shared_ptr<const Shape>> shapes_;
  std::vector<StageTally> stages_;
  std::vector<std::pair<JobId, bool>> newly_finished_;
  std::set<std::string> tools_that_checked_;
  std::size_t failures_ = 0;
  int setup_status_ = 0;
};

}  // namespace testbay
