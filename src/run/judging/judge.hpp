// Keeps the cases of jobs that have failed, and orders the trials that `verdict.hpp` asks for, within a
// budget. It takes events and returns rulings: no process, no clock.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "model/job.hpp"
#include "run/judging/culprit_search.hpp"
#include "run/judging/skip_check.hpp"
#include "run/judging/tool_effects.hpp"
#include "run/judging/verdict.hpp"

namespace testbay {

struct Rulings {
  std::vector<std::pair<JobId, Result>> settled;
  std::vector<std::pair<JobId, std::vector<JobId>>>
      fails_after;  // of those, the ones that need other tests to
  std::vector<Order> trials;
  std::vector<JobId> again;  // to be run as ordinary work
  std::vector<WorkerId> spoiled;
  std::vector<std::pair<JobId, Lesson>> lessons;
};

class Judge {
 public:
  Judge(const Jobs& jobs, unsigned trials_at_once)
      : jobs_(jobs), trials_at_once_(trials_at_once), skips_(jobs) {}

  // Lanes are numbered in the order in which they are added. `same_target` is the first lane of the same
  // suite and target, under any tool.
  void add_lane(LaneId same_target) { targets_.push_back(same_target); }
  // Every attempt, as soon as it has ended, whether or not it will count.
  void ran(JobId job, const Attempt& attempt);
  // An attempt that counts.
  void attempted(JobId job, Attempt attempt);
  // A trial's worker is done with it. It may not have reached every job.
  void trial_ended(const Order& trial, double seconds);
  // No more attempts can be had in this lane: settles what it can.
  void refuse_trials(LaneId lane);
  // Nothing is running in these lanes, so no culprit will turn up: settles the cases that waited for one.
  void conclude(const std::vector<LaneId>& lanes);

  bool has_case(JobId job) const { return cases_.contains(job); }
  // False for a companion: a job that the order runs only to set the scene for another.
  bool awaits(JobId job, const Order& order) const;
  // The jobs that may yet prove to fail once their trials have run.
  std::size_t suspects() const { return suspects_; }

  bool has_rulings() const { return !rulings_.settled.empty() || !rulings_.trials.empty(); }
  Rulings take_rulings();

 private:
  enum class Phase { waiting, in_trial, again, unexplained, held_skip };

  struct Case {
    std::vector<Attempt> attempts;
    Circumstances circumstances;
    ToolEvidence tool;
    Phase phase = Phase::again;
    Purpose wanted = Purpose::ordinary;
    unsigned trial = 0;
    bool is_replaying = false;  // the rules have no more to say, and what ran before it is being tried
    std::optional<CulpritSearch> search;
    std::optional<std::vector<JobId>> culprits;  // as replays have shown them
    bool is_cut_short = false;                   // its replays, by the budget or by the end of the run
  };

  struct Docket {
    std::set<JobId> waiting;
    std::set<JobId> files_in_trial;
    std::set<JobId> files_tried_in_vain;
    std::set<std::string> traced;
    std::set<std::string> races_of_tests;  // by origin, those that a trace has shown to be a test's own
    unsigned fruitless_comparisons = 0;
    unsigned trials_running = 0;
    unsigned fruitless_trials = 0;
    double fruitless_seconds = 0;
    double test_seconds = 0;
    bool refuses_all = false;
    bool forks_unsafe = false;
    // One search at a time, since its culprit is likely to be the next one's too.
    std::optional<JobId> searching;
    std::set<JobId> culprits;
    unsigned replays = 0;
    unsigned fruitless_searches = 0;
    double replay_seconds = 0;
  };

  // The jobs that a trial is to judge, and what has come of it so far.
  struct OpenTrial {
    std::vector<JobId> members;
    bool any_attempt = false;
    bool any_pass = false;
  };

  void compared(JobId job, Attempt attempt);
  bool follow_race_trace(JobId job, Attempt& trace);
  void decide(JobId job);
  void move_to(JobId job, Case& open, Phase phase);
  void settle(JobId job, Result result);
  void learn(JobId job, Lesson lesson);
  void spoil_workers(const Case& open);
  void order_trials(Docket& docket);
  bool awaits_first_follower(JobId job) const;
  void order_trial(JobId job, Docket& docket);
  void open_trial(Order order, std::vector<JobId> members, Docket& docket);
  static bool within_budget(const Docket& docket);
  bool is_exempt(JobId job, const Docket& docket) const;
  bool is_parted(JobId job, WorkerId worker);
  void decide_skips(const std::vector<JobId>& jobs);
  static bool claim_trace(const Attempt& attempt, Docket& docket);
  bool refuses_trials(JobId job) const;

  // judge_replays.cpp: a test that has both failed and passed.
  std::vector<JobId> run_before(JobId job, const Attempt& attempt) const;
  void begin_replays(JobId job);
  void follow_replays(JobId job);
  void order_replay(JobId job, Docket& docket);
  void end_replays(JobId job, bool is_cut_short);
  void settle_explained(JobId job, bool can_wait);
  bool fails(JobId job) const;

  const Jobs& jobs_;
  unsigned trials_at_once_;
  SkipCheck skips_;
  std::map<JobId, Case> cases_;
  std::map<LaneId, Docket> dockets_;
  std::map<unsigned, OpenTrial> trials_;
  unsigned trials_ordered_ = 0;
  std::size_t suspects_ = 0;

  std::vector<std::vector<JobId>> run_by_worker_;
  std::vector<std::optional<WorkerId>> last_worker_;  // by job, for ordinary attempts
  // By file, the last answer of `is_parted`, from which the next can go on.
  struct Parting {
    JobId job = 0;
    WorkerId worker = 0;
    bool is_parted = false;
  };
  std::map<JobId, Parting> partings_;
  // For each worker in which a test has failed, the next that did.
  std::map<WorkerId, std::optional<JobId>> first_followers_;
  std::set<WorkerId> spoiled_;
  std::set<WorkerId> spoiled_by_sharing_;
  std::set<JobId> ends_worker_;
  std::set<JobId> files_needing_order_;
  std::set<JobId> failed_numbers_;   // under --repeat, their other rounds need no trials
  std::set<JobId> failing_numbers_;  // of those, the ones that fail the run and can so excuse another test
  std::vector<LaneId> targets_;      // by lane
  // By target, the ids with a finding. A fault that one tool names can upset later tests under another too.
  std::set<std::pair<LaneId, std::string>> with_findings_;
  Rulings rulings_;
};

}  // namespace testbay
