// The one table of a run's jobs. Nothing else creates a job, and a job does not change once its listing has
// been added.
//
// Each listed test that its lane selects becomes a job of one of three kinds: to be run, decided without
// running (a disabled test, say), or already satisfied, since another shard or an earlier run has its result.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "jobs/history_advisor.hpp"
#include "jobs/rerun_advisor.hpp"
#include "jobs/sharder.hpp"
#include "model/event.hpp"
#include "plan/needs.hpp"

namespace testbay {

// What has become of a lane's listing.
struct AddedJobs {
  LaneId lane = 0;
  event::Listed listed;
  Sequence to_run;
  std::vector<Sequence> sequences;  // each has to share a worker, and is not in `to_run`
  std::vector<std::pair<JobId, selection::Decided>> decided;
  std::size_t satisfied = 0;
  std::size_t left_out_by_request = 0;
  bool has_ranks = false;       // any of those that are to run
  std::set<std::string> tools;  // all that these tests should run under, with "" for none
};

class JobTable {
 public:
  JobTable(const Plan& plan, const Lanes& lanes, const HistoryAdvisor& history)
      : plan_(plan), lanes_(lanes), history_(history), rerun_(plan.options, lanes) {}

  const Jobs& jobs() const { return jobs_; }
  const RerunAdvisor& rerun() const { return rerun_; }

  AddedJobs add_listing(LaneListing listing);
  // A job that never runs, for the result of a suite itself, or of a test that could not be listed.
  JobId add_stand_in(LaneId lane, std::string id);

 private:
  Job& add(LaneId lane, Test test, bool is_satisfied);
  void equip(Job& job, selection::Runs needs);
  std::shared_ptr<const Shape> share(Shape shape);
  void add_rounds(JobId first, Sequence& to_run);

  const Plan& plan_;
  const Lanes& lanes_;
  const HistoryAdvisor& history_;
  RerunAdvisor rerun_;
  Jobs jobs_;
  JobId numbers_given_ = 0;
  std::map<Shape, std::shared_ptr<const Shape>> shapes_;
};

}  // namespace testbay
