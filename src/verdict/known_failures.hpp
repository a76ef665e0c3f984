// The tests that have been found to fail. Only one that fails the run can excuse the failures that it causes,
// since the run is then red in any case.
#pragma once

#include <algorithm>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "model/job.hpp"

namespace testbay {

class KnownFailures {
 public:
  explicit KnownFailures(const Jobs& jobs) : jobs_(jobs) {}

  // `same_target` is the first lane of the same suite and target, under any tool.
  void add_lane(LaneId same_target) { targets_.push_back(same_target); }

  void add(JobId id, const Result& result) {
    const Job& job = jobs_[id];
    if (result.has_failed()) failed_.insert(job.number);
    if (job.may_fail) return;
    if (fails_run(result.outcome) && result.outcome != Outcome::flaky) blocking_.insert(job.number);
    if (result.outcome == Outcome::findings) with_findings_.emplace(targets_.at(job.lane), job.test.id);
  }

  // In any round of --repeat.
  bool has_failed(JobId job) const { return failed_.contains(jobs_[job].number); }

  // A fault that one tool names can upset later tests under another tool too.
  bool can_excuse(JobId id) const {
    const Job& job = jobs_[id];
    return (!job.is_satisfied && blocking_.contains(job.number)) ||
           with_findings_.contains({targets_.at(job.lane), job.test.id});
  }

  bool has_other_tools(LaneId lane) const { return std::ranges::count(targets_, targets_.at(lane)) > 1; }

 private:
  const Jobs& jobs_;
  std::vector<LaneId> targets_;  // by lane
  std::set<JobId> failed_;       // by number
  std::set<JobId> blocking_;     // by number
  std::set<std::pair<LaneId, std::string>> with_findings_;
};

}  // namespace testbay
