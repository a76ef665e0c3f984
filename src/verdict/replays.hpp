// Explains tests that have both failed and passed, by replaying the tests that ran before their failures.
//
// It owns one CulpritSearch for each such test, and the culprits that the searches have found. The tests that
// failed in one worker are searched for in turn, since they are likely to have the same culprit.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "verdict/confirm_budget.hpp"
#include "verdict/culprit_search.hpp"
#include "verdict/known_failures.hpp"
#include "verdict/worker_log.hpp"

namespace testbay {

class Replays {
 public:
  // What the replays have shown.
  struct Explanation {
    Sequence culprits;  // the tests after which it fails; empty if none explains it
    bool is_cut_short = false;
  };

  Replays(const Jobs& jobs, const WorkerLog& log, const KnownFailures& failures, unsigned trials_at_once);

  // Returns false if replays could not add to what the attempts show. The job then has its explanation.
  bool begin(JobId job, const std::vector<Attempt>& attempts);
  bool is_searching(JobId job) const;
  // Whether another search has to end before this one can start.
  bool must_wait(JobId job) const;
  // The replays of the job's next round, each of which ends with the job. Empty if its search has ended.
  std::vector<Sequence> next_round(JobId job, const ConfirmBudget& budget);
  // `index` is the replay's place in its round.
  void observe(JobId job, std::size_t index, const Attempt& attempt);
  // Call when every replay of the round has ended. If one never got to the job, the search is cut short.
  void end_round(JobId job, ConfirmBudget& budget);
  void cut_short(JobId job);

  // Null unless the job's search has ended.
  const Explanation* explanation(JobId job) const;
  void forget(JobId job);

 private:
  struct Inquiry {
    Attempt failure;  // only its worker and position
    std::optional<CulpritSearch> search;
    std::vector<std::optional<bool>> round;  // whether it has failed in each replay
    Sequence known;                          // the culprits of other tests that ran before it
    std::optional<Explanation> explanation;
  };

  void start_search(JobId job, Inquiry& inquiry);
  void end(JobId job, bool is_cut_short);

  const Jobs& jobs_;
  const WorkerLog& log_;
  const KnownFailures& failures_;
  unsigned width_;
  std::map<JobId, Inquiry> inquiries_;
  std::map<WorkerId, JobId> searching_;
  std::set<JobId> culprits_;
};

}  // namespace testbay
