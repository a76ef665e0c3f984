// Turns attempts into results. It takes events and returns rulings: no process, no clock.
//
// A job whose first attempt does not settle it has an open case. The rules (rules.hpp) say what trial the
// case needs next, and the judge orders that trial if the lane's ConfirmBudget allows it. A trial that is
// refused never turns a failure into a pass: the failure stands, unconfirmed.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "config/options.hpp"
#include "verdict/holds.hpp"
#include "verdict/replays.hpp"
#include "verdict/rules.hpp"
#include "verdict/split_check.hpp"
#include "verdict/tool_effects.hpp"

namespace testbay {

struct Rulings {
  std::vector<std::pair<JobId, Result>> settled;
  std::vector<std::pair<JobId, Sequence>> fails_after;  // of those, the ones that fail only after other tests
  std::vector<Assignment> trials;
  Sequence again;  // to be run as ordinary work
  std::vector<WorkerId> spoiled;
  std::vector<std::pair<JobId, Lesson>> lessons;
};

// What makes a lane's trials cheap or dear.
struct LaneTraits {
  bool is_python = false;
  bool has_tool = false;
  bool is_large = false;      // collecting one file of it is much quicker than collecting it all
  bool has_max_fail = false;  // so a failure must be settled as soon as it can be
  std::set<ToolMode> other_tools = {};
};

class Judge {
 public:
  Judge(const Jobs& jobs, Confirm confirm, unsigned trials_at_once);

  // Lanes are numbered in the order in which they are added. See KnownFailures for `same_target`.
  void add_lane(LaneId same_target);
  void describe(LaneId lane, const LaneTraits& traits) { lanes_.at(lane).traits = traits; }

  // Takes every attempt as soon as it has ended, whether or not it will count. Fills in its `split_at`.
  void ran(JobId job, Attempt& attempt);
  // Takes an attempt that counts. `trial` is that of its assignment.
  void attempted(JobId job, Attempt attempt, unsigned trial);
  // The trial's worker is done with it. It may not have reached every job.
  void trial_ended(unsigned trial, double seconds);
  // No more attempts can be had in this lane, so it settles what it can. `is_stopped`: by request.
  void refuse_trials(LaneId lane, bool is_stopped);
  // Nothing is running in these lanes, so it settles or tries the cases that have waited for other tests.
  void conclude(const std::vector<LaneId>& lanes);

  bool has_case(JobId job) const { return cases_.contains(job); }
  // False for a job that the assignment runs only for the sake of a later one.
  bool awaits(JobId job, const Assignment& assignment) const;
  // The jobs that may yet prove to fail once their trials have run.
  std::size_t suspects() const { return suspects_; }

  bool has_rulings() const { return !rulings_.settled.empty() || !rulings_.trials.empty(); }
  Rulings take_rulings();

 private:
  enum class Phase {
    idle,     // its next attempt is ordinary work
    held,     // until other jobs have run
    waiting,  // for its trial to be ordered
    in_trial,
    explained,  // but a culprit may yet be found to fail, which would excuse it
  };

  struct Case {
    std::vector<Attempt> attempts;
    ToolEvidence tool;
    Circumstances circumstances;
    Phase phase = Phase::idle;
    Purpose wanted = Purpose::ordinary;
    std::set<unsigned> trials;  // those in which its attempt has yet to come
    bool may_narrow = true;
  };

  struct Trial {
    LaneId lane = 0;
    Purpose purpose = Purpose::alone;  // as the budget counts it
    Sequence members;                  // the jobs that it is to judge
    std::size_t place_in_round = 0;    // of a search's replay
    bool any_attempt = false;
    bool is_fruitless = true;
  };

  struct LaneCases {
    LaneTraits traits;
    ConfirmBudget budget;
    std::set<JobId> waiting;
    std::set<JobId> files_in_trial;
    bool is_closed = false;
    bool is_stopped = false;
    bool forks_unsafe = false;
  };

  // Taking attempts.
  void open_case(JobId job, Case& open, const Attempt& first);
  bool follow_race_trace(JobId job, Attempt& trace);

  // Deciding.
  void decide_released();
  void decide(JobId job);
  void update_circumstances(JobId job, Case& open);
  bool refuses(JobId job, const Case& open, Purpose purpose) const;
  bool hold(JobId job, const Case& open, Purpose purpose);
  void follow_replays(JobId job, bool can_wait);
  void spoil_workers(const Case& open);
  void run_again(JobId job);
  void settle(JobId job, Result result);
  void learn(JobId job, Lesson lesson);
  void move_to(JobId job, Phase phase);

  // Ordering trials.
  void order_trials(LaneCases& lane);
  static bool is_budget_in_use(const LaneCases& lane, Purpose purpose, bool is_dear);
  bool is_exempt(JobId job, const Case& open) const;
  bool is_plain_failure(JobId job, const Case& open) const;
  bool awaits_other_trial(JobId job, const Case& open) const;
  void order_trial(JobId job);
  void order_replays(JobId job);
  Trial& open_trial(Assignment assignment, Sequence members);

  LaneCases& lane_of(JobId job) { return lanes_.at(jobs_[job].lane); }
  const LaneCases& lane_of(JobId job) const { return lanes_.at(jobs_[job].lane); }

  const Jobs& jobs_;
  Confirm confirm_;
  unsigned trials_at_once_;
  WorkerLog log_{jobs_};
  SplitCheck splits_{jobs_, log_};
  Holds holds_{log_};
  KnownFailures failures_{jobs_};
  Replays replays_{jobs_, log_, failures_, trials_at_once_};

  std::map<JobId, Case> cases_;
  std::deque<LaneCases> lanes_;
  std::map<unsigned, Trial> trials_;
  unsigned trials_ordered_ = 0;
  std::size_t suspects_ = 0;

  // For each worker in which a test has failed, the next test that did.
  std::map<WorkerId, std::optional<JobId>> second_failures_;
  std::set<WorkerId> spoiled_;
  std::set<WorkerId> spoiled_by_sharing_;
  std::set<JobId> files_needing_order_;
  std::map<JobId, unsigned> vain_passes_;  // by file, the trials in order that changed nothing
  Rulings rulings_;
};

}  // namespace testbay
