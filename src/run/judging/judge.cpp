#include "run/judging/judge.hpp"

#include <algorithm>

#include "model/event.hpp"

namespace testbay {
namespace {

// The budget counts only trials that changed nothing, per lane. The first few are always allowed.
constexpr unsigned fruitless_trials_always = 8;
constexpr unsigned fruitless_trials_at_most = 64;
constexpr double fruitless_seconds = 5;
constexpr double fruitless_share_of_test_time = 0.1;
constexpr std::size_t most_traces = 16;
// Those with the pools on or without the tool are counted apart, so that they never keep a failure
// unconfirmed.
constexpr unsigned most_fruitless_comparisons = 16;

bool ends_worker(const Attempt& attempt) {
  return attempt.outcome == Outcome::crashed || attempt.outcome == Outcome::timeout ||
         !attempt.findings.empty() || attempt.killed_context || attempt.under.missed_pool;
}

}  // namespace

void Judge::ran(JobId job, const Attempt& attempt) {
  if (run_by_worker_.size() <= attempt.worker) run_by_worker_.resize(attempt.worker + 1);
  auto& ran = run_by_worker_[attempt.worker];  // a batch's verdicts can come out of order
  if (ran.size() <= attempt.position) ran.resize(attempt.position + 1, job);
  ran[attempt.position] = job;
  if (ends_worker(attempt)) ends_worker_.insert(job);
  if (attempt.purpose != Purpose::ordinary) return;
  last_worker_.resize(jobs_.size());
  last_worker_[job] = attempt.worker;
  skips_.ran(job, attempt.seconds);
  dockets_[jobs_[job].lane].test_seconds += attempt.seconds;
}

bool Judge::awaits(JobId job, const Order& order) const {
  if (order.trial == 0) return !std::ranges::binary_search(order.repeated, job);
  const auto open = cases_.find(job);
  return open != cases_.end() && open->second.phase == Phase::in_trial && open->second.trial == order.trial;
}

void Judge::attempted(JobId job, Attempt attempt) {
  Case& open = cases_[job];
  if (open.phase == Phase::in_trial) {
    OpenTrial& trial = trials_.at(open.trial);
    trial.any_attempt = true;
    trial.any_pass = trial.any_pass || !fails_run(attempt.outcome);
  }
  if (is_comparison(attempt.purpose)) return compared(job, std::move(attempt));
  if (attempt.purpose == Purpose::traced && !follow_race_trace(job, attempt)) return;
  if (open.attempts.empty() && fails_run(attempt.outcome)) {
    open.circumstances.usually_apart = jobs_[job].test.own_process != OwnProcess::no;
    open.circumstances.parted = !open.circumstances.usually_apart && is_parted(job, attempt.worker);
    open.circumstances.follows_failure = !first_followers_.try_emplace(attempt.worker).second;
    if (open.circumstances.follows_failure && !first_followers_[attempt.worker])
      first_followers_[attempt.worker] = job;
  }
  if (fails_run(attempt.outcome) && claim_trace(attempt, dockets_[jobs_[job].lane]))
    open.circumstances.wants_trace = true;
  open.circumstances.retries = jobs_[job].retries;
  if (open.search) open.search->observe(fails_run(attempt.outcome) && !attempt.crowded_out);
  open.attempts.push_back(std::move(attempt));
  const Attempt& first = open.attempts[0];
  if (open.attempts.size() == 1 && first.outcome == Outcome::skipped && !first.always_skips &&
      jobs_[job].test.own_process == OwnProcess::no) {
    if (is_parted(job, first.worker)) {
      skips_.hold(job);
      return move_to(job, open, Phase::held_skip);
    }
    skips_.skipped_in_order(job, first.message);
  }
  decide(job);
}

void Judge::decide_skips(const std::vector<JobId>& jobs) {
  for (const JobId job : jobs) {
    Case& open = cases_.at(job);
    const bool must_pass = jobs_[job].must_pass;
    open.circumstances.parted = must_pass || !skips_.is_explained(job, open.attempts[0].message);
    if (!must_pass && !skips_.is_affordable(job)) open.circumstances.refused.insert(Purpose::in_order);
    decide(job);
  }
}

void Judge::compared(JobId job, Attempt attempt) {
  Case& open = cases_.at(job);
  if (fails_run(attempt.outcome)) {
    ++dockets_[jobs_[job].lane].fruitless_comparisons;
  } else {
    open.circumstances.refused.erase(Purpose::alone);  // it is now exempt from the budget
  }
  open.tool.comparisons.push_back(std::move(attempt));
  decide(job);
}

// Returns false if the job's races were all its suite's. It then starts over, and its next worker knows them.
bool Judge::follow_race_trace(JobId job, Attempt& trace) {
  Case& open = cases_.at(job);
  if (std::ranges::none_of(open.attempts, [](const Attempt& a) { return a.under.race_may_be_outside; }))
    return true;
  for (const Finding& finding : trace.findings)
    dockets_[jobs_[job].lane].races_of_tests.insert(finding.origin());
  if (apply_race_trace(open.attempts, trace)) return true;
  move_to(job, open, Phase::again);
  cases_.erase(job);
  rulings_.again.push_back(job);
  return false;
}

void Judge::trial_ended(const Order& trial, double seconds) {
  const Job& last = jobs_[trial.jobs.back()];
  const OpenTrial ended = std::move(trials_.extract(trial.trial).mapped());
  Docket& docket = dockets_[last.lane];
  --docket.trials_running;
  if (trial.purpose == Purpose::in_order) docket.files_in_trial.erase(last.first_of_file);
  if (trial.purpose == Purpose::in_order && !ended.any_pass)
    docket.files_tried_in_vain.insert(last.first_of_file);
  if (trial.purpose == Purpose::replay) docket.replay_seconds += seconds;
  if (!ended.any_pass && trial.purpose != Purpose::traced && trial.purpose != Purpose::replay &&
      !is_comparison(trial.purpose) && trial.purpose != Purpose::retry) {
    ++docket.fruitless_trials;
    docket.fruitless_seconds += seconds;
  }
  for (const JobId job : ended.members) {
    if (!awaits(job, trial)) continue;
    // If it got as far as another member, the next one will get further. If not, it never will.
    if (!ended.any_attempt) cases_.at(job).circumstances.refused.insert(trial.purpose);
    cases_.at(job).is_replaying ? end_replays(job, true) : decide(job);
  }
}

void Judge::refuse_trials(LaneId lane) {
  dockets_[lane].refuses_all = true;
  decide_skips(skips_.take_ready(lane));
  std::vector<JobId> open_jobs;
  for (const auto& [job, open] : cases_) {
    if (jobs_[job].lane == lane) open_jobs.push_back(job);
  }
  for (const JobId job : open_jobs) {
    if (has_case(job)) decide(job);
  }
}

void Judge::conclude(const std::vector<LaneId>& lanes) {
  for (const LaneId lane : lanes) decide_skips(skips_.take_ready(lane));
  for (auto next = cases_.begin(); next != cases_.end();) {
    const auto& [job, open] = *next++;
    if (open.phase == Phase::unexplained && std::ranges::count(lanes, jobs_[job].lane) > 0)
      settle_explained(job, false);
  }
  for (const LaneId lane : lanes) order_trials(dockets_[lane]);
}

Rulings Judge::take_rulings() {
  decide_skips(skips_.take_ready());
  if (suspects_ > 0) {
    for (auto& [lane, docket] : dockets_) order_trials(docket);
  }
  return std::exchange(rulings_, {});
}

void Judge::decide(JobId job) {
  Case& open = cases_.at(job);
  Docket& docket = dockets_[jobs_[job].lane];
  if (open.is_replaying && open.attempts.back().outcome != Outcome::findings) return follow_replays(job);
  if (std::exchange(open.is_replaying, false)) {  // a finding stands
    open.search.reset();
    docket.searching.reset();
  }
  open.circumstances.file_needs_order = files_needing_order_.contains(jobs_[job].first_of_file);
  open.circumstances.forks_unsafe = docket.forks_unsafe;
  open.circumstances.worker_spoils = spoiled_by_sharing_.contains(open.attempts[0].worker);
  open.tool.is_affordable = docket.fruitless_comparisons < most_fruitless_comparisons;
  const auto next = [&] {
    return next_step_under_tool(open.attempts, open.circumstances, open.tool, jobs_[job].test.id);
  };
  Step step = next();
  while (refuses_trials(job) && std::holds_alternative<step::Try>(step)) {
    open.circumstances.refused.insert(std::get<step::Try>(step).purpose);
    step = next();
  }
  std::visit(Overloaded{
                 [&](step::Settle& verdict) {
                   if (verdict.lesson == Lesson::needs_own_process)
                     spoiled_by_sharing_.insert(open.attempts[0].worker);
                   settle(job, std::move(verdict.result));
                   learn(job, verdict.lesson);
                 },
                 [&](const step::Try& trial) {
                   open.wanted = trial.purpose;
                   move_to(job, open, Phase::waiting);
                 },
                 [&](const step::Unexplained&) {
                   move_to(job, open, Phase::unexplained);
                   if (!docket.refuses_all) spoil_workers(open);
                   begin_replays(job);
                 },
             },
             step);
}

bool Judge::refuses_trials(JobId job) const {
  return dockets_.at(jobs_[job].lane).refuses_all || failed_numbers_.contains(jobs_[job].number);
}

void Judge::move_to(JobId job, Case& open, Phase phase) {
  const auto is_suspect = [](Phase s) { return s == Phase::waiting || s == Phase::in_trial ? 1U : 0U; };
  suspects_ = suspects_ + is_suspect(phase) - is_suspect(open.phase);
  open.phase = phase;
  auto& waiting = dockets_[jobs_[job].lane].waiting;
  if (phase == Phase::waiting) {
    waiting.insert(job);
  } else {
    waiting.erase(job);
  }
}

void Judge::settle(JobId job, Result result) {
  Case& open = cases_.at(job);
  move_to(job, open, Phase::again);
  result.attempts = std::move(open.attempts);
  for (Attempt& comparison : open.tool.comparisons)
    result.attempts.insert(
        std::ranges::find_if(result.attempts, [&](const Attempt& a) { return a.at > comparison.at; }),
        std::move(comparison));
  cases_.erase(job);
  result.tolerated = result.outcome == Outcome::flaky && jobs_[job].retries > 0;
  if (result.has_failed()) failed_numbers_.insert(jobs_[job].number);
  if (fails_run(result.outcome) && result.outcome != Outcome::flaky && !jobs_[job].may_fail)
    failing_numbers_.insert(jobs_[job].number);
  if (result.outcome == Outcome::findings && !jobs_[job].may_fail)
    with_findings_.emplace(targets_.at(jobs_[job].lane), jobs_[job].test.id);
  rulings_.settled.emplace_back(job, std::move(result));
}

void Judge::learn(JobId job, Lesson lesson) {
  if (lesson == Lesson::needs_own_process) rulings_.lessons.emplace_back(job, lesson);
  Docket& docket = dockets_[jobs_[job].lane];
  const bool is_new = lesson == Lesson::file_needs_order
                          ? files_needing_order_.insert(jobs_[job].first_of_file).second
                          : lesson == Lesson::forks_unsafe && !std::exchange(docket.forks_unsafe, true);
  if (!is_new) return;
  rulings_.lessons.emplace_back(job, lesson);
  for (const JobId other : std::set(docket.waiting)) {
    if (docket.waiting.contains(other)) decide(other);
  }
}

// A failure that does not recur casts doubt on the later ones of its worker. They go back to the queue
// together, so that one spoiled worker does not cost a trial for each test that it ran.
void Judge::spoil_workers(const Case& open) {
  for (const auto& attempt : open.attempts) {
    if (!fails_run(attempt.outcome) || attempt.position == 0 || !spoiled_.insert(attempt.worker).second)
      continue;
    rulings_.spoiled.push_back(attempt.worker);
    const auto& ran = run_by_worker_.at(attempt.worker);
    for (std::size_t later = attempt.position + 1; later < ran.size(); ++later) {
      const auto other = cases_.find(ran[later]);
      if (other == cases_.end() || other->second.phase != Phase::waiting || other->second.is_replaying)
        continue;
      const Attempt& last = other->second.attempts.back();
      if (last.worker != attempt.worker || last.purpose != Purpose::ordinary || !last.findings.empty() ||
          last.crowded_out)
        continue;
      move_to(other->first, other->second, Phase::again);
      rulings_.again.push_back(other->first);
    }
  }
}

bool Judge::within_budget(const Docket& docket) {
  const unsigned spent = docket.fruitless_trials + docket.trials_running;
  return spent < fruitless_trials_always ||
         (spent < fruitless_trials_at_most &&
          docket.fruitless_seconds < fruitless_seconds + fruitless_share_of_test_time * docket.test_seconds);
}

// Other tests' fruitless trials must not let a failure stand that the runner itself may have caused.
bool Judge::is_exempt(JobId job, const Docket& docket) const {
  const Case& open = cases_.at(job);
  const JobId file = jobs_[job].first_of_file;
  const auto passed = [](const Attempt& attempt) { return attempt.outcome == Outcome::passed; };
  if (is_comparison(open.wanted) || open.tool.any_pass()) return true;
  if (open.wanted == Purpose::traced || open.attempts.size() <= jobs_[job].retries ||
      std::ranges::any_of(open.attempts, passed))
    return true;
  if (open.wanted == Purpose::in_order)
    return files_needing_order_.contains(file) || !docket.files_tried_in_vain.contains(file);
  return open.wanted == Purpose::exclusive && docket.fruitless_trials < fruitless_trials_at_most;
}

void Judge::order_trials(Docket& docket) {
  for (auto next = docket.waiting.begin();
       next != docket.waiting.end() && docket.trials_running < trials_at_once_;) {
    const JobId job = *next;
    Case& open = cases_.at(job);
    if (open.is_replaying) {
      order_replay(job, docket);
      next = docket.waiting.upper_bound(job);
    } else if (is_exempt(job, docket) || within_budget(docket)) {
      const bool file_is_busy =
          open.wanted == Purpose::in_order && docket.files_in_trial.contains(jobs_[job].first_of_file);
      if (!file_is_busy && !awaits_first_follower(job)) order_trial(job, docket);
      next = docket.waiting.upper_bound(job);
    } else if (docket.trials_running > 0) {
      return;  // those may still show that a worker was spoiled
    } else {
      open.circumstances.refused.insert(open.wanted);
      decide(job);
      next = docket.waiting.lower_bound(job);
    }
  }
}

// One trial shows whether a worker was spoiled, so its other failures wait for that one.
bool Judge::awaits_first_follower(JobId job) const {
  const Case& open = cases_.at(job);
  if (!open.circumstances.follows_failure || open.attempts.size() > 1 || open.wanted != Purpose::alone)
    return false;
  const auto first = cases_.find(first_followers_.at(open.attempts[0].worker).value_or(job));
  return first != cases_.end() && first->second.phase == Phase::in_trial &&
         first->second.attempts.size() == 1;
}

void Judge::order_trial(JobId job, Docket& docket) {
  const Purpose purpose = cases_.at(job).wanted;
  Order order{purpose, worker_for(purpose), {job}};
  std::vector<JobId> members = {job};
  if (purpose == Purpose::replay) {
    order.jobs = run_before(job, cases_.at(job).attempts[0]);
    order.jobs.push_back(job);
  } else if (purpose == Purpose::in_order) {
    // One pass through the file serves all of its suspects.
    const JobId file = jobs_[job].first_of_file;
    members.clear();
    std::ranges::copy_if(docket.waiting, std::back_inserter(members), [&](JobId other) {
      return jobs_[other].first_of_file == file && cases_.at(other).wanted == purpose;
    });
    order.jobs.clear();
    for (JobId other = file; other <= members.back(); ++other) {
      const bool is_companion = jobs_[other].first_of_file == file && !ends_worker_.contains(other);
      if (is_companion || std::ranges::binary_search(members, other)) order.jobs.push_back(other);
    }
    const auto only_in_forks = [&](JobId member) {
      const auto& attempts = cases_.at(member).attempts;
      return fails_run(attempts[0].outcome) && all_failures_forked(attempts);
    };
    if (std::ranges::any_of(members, only_in_forks)) order.worker = WorkerNeed::fresh;
    docket.files_in_trial.insert(file);
  }
  open_trial(std::move(order), std::move(members), docket);
}

void Judge::open_trial(Order order, std::vector<JobId> members, Docket& docket) {
  order.trial = ++trials_ordered_;
  for (const JobId member : members) {
    move_to(member, cases_.at(member), Phase::in_trial);
    cases_.at(member).trial = order.trial;
  }
  ++docket.trials_running;
  trials_[order.trial] = {std::move(members)};
  rulings_.trials.push_back(std::move(order));
}

bool Judge::is_parted(JobId job, WorkerId worker) {
  if (jobs_[job].shape->isolation == Isolation::test) return false;  // the user asked for that
  const JobId file = jobs_[job].first_of_file;
  Parting& last = partings_.try_emplace(file, Parting{file, worker}).first->second;
  if (last.worker != worker || last.job > job) last = {file, worker};
  for (; last.job < job && !last.is_parted; ++last.job) {
    last.is_parted = jobs_[last.job].first_of_file == file && last_worker_.at(last.job) != worker &&
                     !ends_worker_.contains(last.job);
  }
  return last.is_parted;
}

bool Judge::claim_trace(const Attempt& attempt, Docket& docket) {
  bool claimed = false;
  for (const auto& finding : attempt.findings) {
    // racecheck's analysis has no host backtrace to give, and its other mode is worth a trial only for this.
    if (finding.kind == finding_kind::race && attempt.under.race_may_be_outside)
      claimed = claimed || !docket.races_of_tests.contains(finding.origin());
    if (finding.kind == finding_kind::race || finding.kind == finding_kind::tool_error) continue;
    const bool is_new = docket.traced.size() < most_traces && docket.traced.insert(finding.key()).second;
    claimed = claimed || (is_new && finding.host_stack.empty());
  }
  return claimed;
}

}  // namespace testbay
