// A test can fail or skip only because the runner has split it from the earlier tests of its file. Running it
// again after them is the sure check, but undoes what the split has saved. This class gathers the evidence
// that makes the check needless, and says what to run when it is not.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "verdict/worker_log.hpp"

namespace testbay {

class SplitCheck {
 public:
  SplitCheck(const Jobs& jobs, const WorkerLog& log) : jobs_(jobs), log_(log) {}

  // Takes every ordinary attempt. `earliest` is what WorkerLog::add has returned for it. Returns whether it
  // is new evidence about the other cases of its function.
  bool add(JobId job, const Attempt& attempt, std::optional<JobId> earliest);

  // Why a test whose first attempt has failed is taken not to need the tests that it was split from. Empty if
  // there is no evidence.
  std::string why_it_stands_alone(JobId job, const Attempt& failure) const;
  // Whether the same skip has been seen after the earlier tests of a file, in this run or in the last.
  bool explains_skip(JobId job, const std::string& message) const;
  // Whether the earlier tests of its file are quick enough to run again for a skip. Its file must have run.
  bool is_skip_worth_checking(JobId job) const;
  // What to run so that each of `members`, which are sorted and of one file, follows the tests that it may
  // need.
  Sequence in_order(const Sequence& members, bool trusts_history) const;

  // The jobs of its function, or of its file, that are to run and have not.
  Sequence unrun_cases(JobId job) const;
  Sequence unrun_in_file(JobId job) const;

 private:
  std::optional<JobId> passed_from(JobId job, JobId earliest) const;

  const Jobs& jobs_;
  const WorkerLog& log_;
  std::set<std::pair<JobId, WorkerId>> passed_when_split_;  // functions, each with the worker of such a case
  std::set<JobId> passed_first_;  // functions with a case that has passed before any other test of its file
  std::set<std::pair<LaneId, std::string>> skips_in_order_;  // their messages
  mutable std::map<JobId, JobId> last_worth_checking_;       // a cache, by file
};

}  // namespace testbay
