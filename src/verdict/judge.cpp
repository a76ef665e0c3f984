#include "verdict/judge.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "model/event.hpp"
#include "model/invariant.hpp"
#include "os/explain.hpp"
#include "verdict/signature.hpp"

namespace testbay {
namespace {

// A file's first failure is tried in order at once, and all its others together once the file has run.
constexpr unsigned free_passes_through_a_file = 2;

bool has_passed(const std::vector<Attempt>& attempts) {
  return std::ranges::count(attempts, Outcome::passed, &Attempt::outcome) > 0;
}

bool was_tried(const std::vector<Attempt>& attempts, Purpose purpose) {
  return std::ranges::count(attempts, purpose, &Attempt::purpose) > 0;
}

const char* reason_for(Purpose purpose) {
  switch (purpose) {
    case Purpose::alone: return "first in a new worker, to see if it fails without other tests";
    case Purpose::fresh: return "in a worker that was not forked, since it has failed only in forked ones";
    case Purpose::forked: return "in a forked worker, to see if the fork makes it fail";
    case Purpose::in_order: return "after the earlier tests of its file, from which it was split";
    case Purpose::traced: return "with host backtraces, to place its fault";
    case Purpose::exclusive: return "with its GPUs to itself, since it ran out of memory beside others";
    case Purpose::replay: return "after tests that ran before it when it failed";
    case Purpose::retry: return "since it has retries left";
    case Purpose::pooled: return "with the memory pools on, which it may need";
    case Purpose::plain: return "without the tool, to see if the tool makes it fail";
    case Purpose::zeroed: return "with zeros in fresh memory, to see if it depends on what that holds";
    case Purpose::under_guard: return "under guard, which may show why it fails only sometimes";
    case Purpose::under_memcheck:
    case Purpose::under_initcheck: return "under compute-sanitizer, for the line of its finding";
    default: return "in another worker, since a new one is beyond the budget";
  }
}

}  // namespace

Judge::Judge(const Jobs& jobs, Confirm confirm, unsigned trials_at_once)
    : jobs_(jobs), confirm_(confirm), trials_at_once_(trials_at_once) {}

void Judge::add_lane(LaneId same_target) {
  lanes_.emplace_back();
  failures_.add_lane(same_target);
}

void Judge::ran(JobId job, Attempt& attempt) {
  const std::optional<JobId> earliest = log_.add(job, attempt);
  if (attempt.purpose != Purpose::ordinary) return;
  if (earliest && earliest != jobs_[job].first_of_file)
    attempt.split_at = signature(jobs_[*earliest].test.id);
  lane_of(job).budget.add_test_time(attempt.seconds);
  if (splits_.add(job, attempt, earliest))
    holds_.wake({jobs_[job].lane, Holds::Kind::function, jobs_[job].first_of_function});
}

bool Judge::awaits(JobId job, const Assignment& assignment) const {
  if (assignment.trial == 0) return !std::ranges::binary_search(assignment.repeated, job);
  const auto open = cases_.find(job);
  return open != cases_.end() && open->second.trials.contains(assignment.trial);
}

void Judge::attempted(JobId job, Attempt attempt, unsigned trial_number) {
  Case& open = cases_[job];
  if (open.attempts.empty()) open_case(job, open, attempt);
  if (trial_number != 0) {
    invariant(open.trials.erase(trial_number) == 1, "a trial's attempt is of a job that awaits it");
    Trial& trial = trials_.at(trial_number);
    trial.any_attempt = true;
    const bool is_to_explain = is_other_tool(tool_mode_for(attempt.purpose));
    if (is_to_explain == fails_run(attempt.outcome)) trial.is_fruitless = false;
    if (replays_.is_searching(job)) replays_.observe(job, trial.place_in_round, attempt);
    // Another module may do something on import that the test needs, or that makes it fail. So a worker that
    // has collected one file can only repeat a failure.
    if (attempt.narrowed && attempt.findings.empty() &&
        failure_signature(attempt) != failure_signature(open.attempts[0])) {
      trial.is_fruitless = open.may_narrow = false;
      return decide(job);
    }
  }
  if (attempt.purpose == Purpose::traced && !follow_race_trace(job, attempt)) return;

  // These trials were refused for the budget's sake, from which a test that can pass is exempt.
  std::set<Purpose>& refused = open.circumstances.refused;
  if (!fails_run(attempt.outcome) && is_comparison(attempt.purpose)) refused.erase(Purpose::alone);
  if (attempt.outcome == Outcome::passed && attempt.purpose == Purpose::elsewhere) refused.clear();
  if (is_comparison(attempt.purpose)) {
    open.tool.comparisons.push_back(std::move(attempt));
  } else {
    if (fails_run(attempt.outcome) && lane_of(job).budget.claim_trace(attempt))
      open.circumstances.wants_trace = true;
    open.attempts.push_back(std::move(attempt));
  }
  if (open.trials.empty()) decide(job);
}

void Judge::open_case(JobId job, Case& open, const Attempt& first) {
  Circumstances& known = open.circumstances;
  const bool usually_apart = jobs_[job].test.own_process != OwnProcess::no;
  const bool may_need_others =
      fails_run(first.outcome) || (first.outcome == Outcome::skipped && !first.always_skips);
  known.retries = jobs_[job].retries;
  known.owes_replay = jobs_[job].failed_in != nullptr;
  known.split_from_file = may_need_others && !usually_apart && log_.is_split(job);
  if (!fails_run(first.outcome)) return;
  known.usually_apart = usually_apart;
  const auto [second, is_first] = second_failures_.try_emplace(first.worker);
  known.follows_failure = !is_first;
  if (!is_first && !second->second) second->second = job;
}

// Returns false if the job's races were all its suite's. It then starts over, and its next worker knows them.
bool Judge::follow_race_trace(JobId job, Attempt& trace) {
  Case& open = cases_.at(job);
  if (std::ranges::none_of(open.attempts, [](const Attempt& a) { return a.under.race_may_be_outside; }))
    return true;
  for (const Finding& finding : trace.findings) lane_of(job).budget.know_race(finding);
  if (apply_race_trace(open.attempts, trace)) return true;
  explain([&] { return jobs_[job].test.id + " starts over, since its races were those of its suite"; });
  run_again(job);
  cases_.erase(job);
  return false;
}

void Judge::trial_ended(unsigned number, double seconds) {
  auto entry = trials_.extract(number);
  invariant(!entry.empty(), "a trial ends once");
  const Trial& trial = entry.mapped();
  LaneCases& lane = lanes_[trial.lane];
  lane.budget.trial_ended(trial.purpose, trial.is_fruitless, seconds);
  if (trial.purpose == Purpose::in_order) {
    const JobId file = jobs_[trial.members[0]].first_of_file;
    lane.files_in_trial.erase(file);
    if (trial.is_fruitless) ++vain_passes_[file];
  }
  for (const JobId job : trial.members) {
    const auto open = cases_.find(job);
    if (open == cases_.end() || open->second.trials.erase(number) == 0) continue;
    // If the trial got as far as another member, the next one will get further. If not, it never will.
    if (!trial.any_attempt) open->second.circumstances.refused.insert(trial.purpose);
    if (open->second.trials.empty()) decide(job);
  }
}

void Judge::refuse_trials(LaneId lane, bool is_stopped) {
  lanes_.at(lane).is_closed = true;
  lanes_[lane].is_stopped = is_stopped;
  Sequence open_jobs;
  for (const auto& [job, open] : cases_) {
    if (jobs_[job].lane == lane) open_jobs.push_back(job);
  }
  for (const JobId job : open_jobs) {
    if (has_case(job)) decide(job);
  }
}

void Judge::conclude(const std::vector<LaneId>& lanes) {
  for (const LaneId lane : lanes) holds_.give_up(lane);
  decide_released();
  for (auto next = cases_.begin(); next != cases_.end();) {
    const auto& [job, open] = *next++;
    if (open.phase == Phase::explained && std::ranges::count(lanes, jobs_[job].lane) > 0)
      follow_replays(job, false);
  }
  for (const LaneId lane : lanes) order_trials(lanes_[lane]);
}

Rulings Judge::take_rulings() {
  decide_released();
  if (suspects_ > 0) {
    for (LaneCases& lane : lanes_) order_trials(lane);
  }
  return std::exchange(rulings_, {});
}

void Judge::decide_released() {
  for (const JobId job : holds_.take_released()) {
    if (has_case(job) && cases_.at(job).phase == Phase::held) decide(job);
  }
}

void Judge::decide(JobId job) {
  Case& open = cases_.at(job);
  open.trials.clear();
  if (replays_.is_searching(job) || replays_.explanation(job) != nullptr) {
    if (std::ranges::count(open.attempts, Outcome::findings, &Attempt::outcome) == 0)
      return follow_replays(job, true);
    replays_.forget(job);  // a finding stands, whatever has led to it
  }
  update_circumstances(job, open);
  const auto next = [&] {
    return next_step_under_tool(open.attempts, open.circumstances, open.tool, jobs_[job].test.id);
  };
  Step step = next();
  for (const step::Try* trial = nullptr; (trial = std::get_if<step::Try>(&step)) != nullptr; step = next()) {
    if (!lane_of(job).is_closed && hold(job, open, trial->purpose)) return move_to(job, Phase::held);
    if (!refuses(job, open, trial->purpose)) break;
    invariant(open.circumstances.refused.insert(trial->purpose).second,
              "a refused trial is not asked for again");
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
                   move_to(job, Phase::waiting);
                 },
                 [&](const step::Unexplained&) {
                   if (!lane_of(job).is_closed) spoil_workers(open);
                   const bool needs_replays = replays_.begin(job, open.attempts);
                   if (needs_replays && confirm_ != Confirm::full && jobs_[job].retries == 0)
                     return settle(job, settle_unsearched(open.attempts));
                   follow_replays(job, true);
                 },
             },
             step);
}

void Judge::update_circumstances(JobId job, Case& open) {
  Circumstances& known = open.circumstances;
  const LaneCases& lane = lane_of(job);
  const Attempt& first = open.attempts[0];
  if (!fails_run(first.outcome) && !known.split_from_file && !known.owes_replay && open.attempts.size() == 1)
    return;
  known.file_needs_order = files_needing_order_.contains(jobs_[job].first_of_file);
  known.forks_unsafe = lane.forks_unsafe;
  known.worker_spoils = spoiled_by_sharing_.contains(first.worker);
  known.may_look_elsewhere = is_plain_failure(job, open);
  known.is_stopped = lane.is_stopped;
  open.tool.is_affordable = lane.budget.allows_comparison(lane.traits.has_tool);
  if (jobs_[job].shape->gpus > 0 && confirm_ == Confirm::full)
    open.tool.other_tools = lane.traits.other_tools;
  if (!known.split_from_file || was_tried(open.attempts, Purpose::in_order)) return;
  if (first.outcome == Outcome::skipped) {
    known.split_from_file = jobs_[job].must_pass || !splits_.explains_skip(job, first.message);
  } else if (known.file_needs_order || jobs_[job].needs_order || has_passed(open.attempts)) {
    known.stands_alone.clear();
  } else if (known.stands_alone.empty()) {
    known.stands_alone = splits_.why_it_stands_alone(job, first);
  }
}

// Whether the trial can never be had, whatever the budget.
bool Judge::refuses(JobId job, const Case& open, Purpose purpose) const {
  if (lane_of(job).is_closed || failures_.has_failed(job)) return true;
  if (fails_run(open.attempts[0].outcome)) return confirm_ == Confirm::none && purpose != Purpose::retry;
  return purpose == Purpose::in_order && !jobs_[job].must_pass && !splits_.is_skip_worth_checking(job);
}

// Returns whether the job is held, since tests that have yet to run may spare it the trial or share it.
bool Judge::hold(JobId id, const Case& open, Purpose purpose) {
  using Kind = Holds::Kind;
  const Job& job = jobs_[id];
  const bool has_failed = fails_run(open.attempts[0].outcome);
  if (purpose == Purpose::replay && !has_failed) {
    return holds_.hold(id, {job.lane, Kind::sequence, job.failed_in->back()}, [&] {
      Sequence unrun = *job.failed_in;
      std::erase_if(unrun, [&](JobId other) { return jobs_[other].is_satisfied; });
      return unrun;
    });
  }
  if (purpose != Purpose::in_order) return false;
  const auto for_file = [&] {
    return holds_.hold(id, {job.lane, Kind::file, job.first_of_file},
                       [&] { return splits_.unrun_in_file(id); });
  };
  if (!has_failed) return for_file();
  if (lane_of(id).traits.has_max_fail || confirm_ == Confirm::none || open.circumstances.file_needs_order ||
      has_passed(open.attempts))
    return false;
  return holds_.hold(id, {job.lane, Kind::function, job.first_of_function}, [&] {
    return splits_.unrun_cases(id);
  }) || (vain_passes_.contains(job.first_of_file) && for_file());
}

// `can_wait`: for one of its culprits to be found to fail.
void Judge::follow_replays(JobId job, bool can_wait) {
  Case& open = cases_.at(job);
  LaneCases& lane = lane_of(job);
  replays_.end_round(job, lane.budget);
  if (replays_.is_searching(job) && (lane.is_closed || failures_.has_failed(job))) replays_.cut_short(job);
  const Replays::Explanation* found = replays_.explanation(job);
  if (found == nullptr) {
    open.wanted = Purpose::replay;
    return move_to(job, Phase::waiting);
  }
  const Sequence& culprits = found->culprits;
  if (culprits.empty())
    return settle(job, found->is_cut_short ? settle_cut_short(open.attempts) : settle_flaky(open.attempts));
  if (!found->is_cut_short) {  // only a search that has ended can excuse a failure
    const auto failing =
        std::ranges::find_if(culprits, [&](JobId other) { return failures_.can_excuse(other); });
    if (failing != culprits.end()) return settle(job, settle_excused(open.attempts, jobs_[*failing].test.id));
    const bool may_change = failures_.has_other_tools(jobs_[job].lane) ||
                            std::ranges::any_of(culprits, [&](JobId other) { return has_case(other); });
    if (can_wait && may_change) return move_to(job, Phase::explained);
  }
  std::vector<std::string> ids;
  ids.reserve(culprits.size());
  for (const JobId culprit : culprits) ids.push_back(jobs_[culprit].test.id);
  Result result = settle_order_dependent(open.attempts, jobs_[job].test.id, std::move(ids));
  result.confirmed = !found->is_cut_short;
  rulings_.fails_after.emplace_back(job, culprits);
  settle(job, std::move(result));
}

// A failure that does not recur casts doubt on the later ones of its worker. They go back to the queue
// together, so that one spoiled worker does not cost a trial for each test that it ran.
void Judge::spoil_workers(const Case& open) {
  for (const Attempt& attempt : open.attempts) {
    if (!fails_run(attempt.outcome) || attempt.position == 0 || !spoiled_.insert(attempt.worker).second)
      continue;
    rulings_.spoiled.push_back(attempt.worker);
    for (const JobId later : log_.ran_after(attempt)) {
      const auto other = cases_.find(later);
      if (other == cases_.end() || &other->second == &open || replays_.is_searching(later)) continue;
      const Attempt& last = other->second.attempts.back();
      const bool is_untried = other->second.phase == Phase::waiting || other->second.phase == Phase::held;
      if (!is_untried || last.worker != attempt.worker || last.purpose != Purpose::ordinary ||
          !fails_run(last.outcome) || !last.findings.empty() || last.crowded_out)
        continue;
      explain([&] {
        return jobs_[later].test.id + " runs again, since an earlier test may have spoiled its worker";
      });
      run_again(later);
    }
  }
}

void Judge::run_again(JobId job) {
  move_to(job, Phase::idle);
  rulings_.again.push_back(job);
}

void Judge::settle(JobId job, Result result) {
  Case& open = cases_.at(job);
  move_to(job, Phase::idle);
  result.attempts = std::move(open.attempts);
  for (Attempt& comparison : open.tool.comparisons) {
    const auto later =
        std::ranges::find_if(result.attempts, [&](const Attempt& a) { return a.at > comparison.at; });
    result.attempts.insert(later, std::move(comparison));
  }
  cases_.erase(job);
  replays_.forget(job);
  result.tolerated = result.outcome == Outcome::flaky && jobs_[job].retries > 0;
  failures_.add(job, result);
  rulings_.settled.emplace_back(job, std::move(result));
}

void Judge::learn(JobId job, Lesson lesson) {
  if (lesson == Lesson::needs_own_process) rulings_.lessons.emplace_back(job, lesson);
  LaneCases& lane = lane_of(job);
  const bool is_new = lesson == Lesson::file_needs_order
                          ? files_needing_order_.insert(jobs_[job].first_of_file).second
                          : lesson == Lesson::forks_unsafe && !std::exchange(lane.forks_unsafe, true);
  if (!is_new) return;
  rulings_.lessons.emplace_back(job, lesson);
  for (const JobId other : std::set(lane.waiting)) {
    if (lane.waiting.contains(other)) decide(other);
  }
}

void Judge::move_to(JobId job, Phase phase) {
  const Phase before = std::exchange(cases_.at(job).phase, phase);
  const auto count = [](Phase of) { return of == Phase::waiting || of == Phase::in_trial ? 1U : 0U; };
  suspects_ = suspects_ + count(phase) - count(before);
  if (before == Phase::waiting) lane_of(job).waiting.erase(job);
  if (phase == Phase::waiting) lane_of(job).waiting.insert(job);
}

void Judge::order_trials(LaneCases& lane) {
  for (auto next = lane.waiting.begin();
       next != lane.waiting.end() && lane.budget.running() < trials_at_once_;) {
    const JobId job = *next;
    Case& open = cases_.at(job);
    const bool is_dear = jobs_[job].shape->gpus > 0 && is_plain_failure(job, open);
    if (replays_.is_searching(job)) {
      if (!replays_.must_wait(job)) order_replays(job);
    } else if (is_exempt(job, open) || lane.budget.allows(open.wanted, is_dear)) {
      if (!awaits_other_trial(job, open)) order_trial(job);
    } else if (is_budget_in_use(lane, open.wanted, is_dear)) {
      return;  // those trials end soon, and may show that a worker was spoiled or that there is time for more
    } else {
      explain([&] {
        return fmt::format("{} gets no `{}` trial, since too many trials of its suite have changed nothing",
                           jobs_[job].test.id, name_of(open.wanted));
      });
      open.circumstances.refused.insert(open.wanted);
      decide(job);
      next = lane.waiting.lower_bound(job);
      continue;
    }
    next = lane.waiting.upper_bound(job);
  }
}

// A dear trial does not wait for its budget, since one in a used worker can show the same sooner. And nothing
// waits for a pass through a file, which can take long.
bool Judge::is_budget_in_use(const LaneCases& lane, Purpose purpose, bool is_dear) {
  if (purpose == Purpose::elsewhere) return lane.budget.running(purpose) > 0;
  return !is_dear && lane.budget.running(purpose) > lane.files_in_trial.size();
}

// Other tests' fruitless trials must not let a failure stand that the runner itself may have caused.
bool Judge::is_exempt(JobId job, const Case& open) const {
  if (is_comparison(open.wanted) || open.wanted == Purpose::traced || open.tool.any_pass() ||
      !open.may_narrow || open.attempts.size() <= jobs_[job].retries || has_passed(open.attempts))
    return true;
  if (open.wanted == Purpose::replay) return !fails_run(open.attempts[0].outcome);
  if (open.wanted != Purpose::in_order) return false;
  // The run that this one reruns has had its doubts about that same failure already.
  if (jobs_[job].failed_as == failure_signature(open.attempts[0])) return open.circumstances.file_needs_order;
  const auto vain = vain_passes_.find(jobs_[job].first_of_file);
  return open.circumstances.file_needs_order || vain == vain_passes_.end() ||
         vain->second < free_passes_through_a_file;
}

// Whether it is a Python test that has merely failed, and that any worker of its lane could run again.
bool Judge::is_plain_failure(JobId id, const Case& open) const {
  const Job& job = jobs_[id];
  const LaneTraits& traits = lane_of(id).traits;
  const Attempt& first = open.attempts[0];
  return traits.is_python && !traits.has_tool && job.shape->ranks.count == 0 &&
         job.shape->isolation == Isolation::reuse && !job.test.ordering && job.retries == 0 &&
         (first.outcome == Outcome::failed || first.outcome == Outcome::error) && !first.crowded_out &&
         !log_.ends_worker(id);
}

bool Judge::awaits_other_trial(JobId job, const Case& open) const {
  if (open.wanted == Purpose::in_order) return lane_of(job).files_in_trial.contains(jobs_[job].first_of_file);
  // The trials of a worker's second failure show whether the worker was spoiled, so its later failures wait.
  if (!open.circumstances.follows_failure || open.attempts.size() > 1 ||
      (open.wanted != Purpose::alone && open.wanted != Purpose::elsewhere))
    return false;
  const auto second = cases_.find(second_failures_.at(open.attempts[0].worker).value_or(job));
  if (second == cases_.end() || second->second.phase != Phase::in_trial) return false;
  const std::vector<Attempt>& attempts = second->second.attempts;
  return attempts.size() == 1 || (attempts.back().purpose == Purpose::elsewhere && has_passed(attempts));
}

void Judge::order_trial(JobId id) {
  const Job& job = jobs_[id];
  const Case& open = cases_.at(id);
  LaneCases& lane = lane_of(id);
  const Purpose purpose = open.wanted;
  Assignment trial{purpose, worker_for(purpose), {id}};
  trial.avoid = open.attempts[0].worker;
  // One pass through a file, or through a rerun's sequence, serves all of its jobs that wait.
  const auto waiting_with = [&](const auto& is_alike) {
    Sequence members;
    std::ranges::copy_if(lane.waiting, std::back_inserter(members), [&](JobId other) {
      return is_alike(jobs_[other]) && cases_.at(other).wanted == purpose && !replays_.is_searching(other);
    });
    return members;
  };
  Sequence members = {id};
  if (purpose == Purpose::replay && !fails_run(open.attempts[0].outcome)) {
    members = waiting_with([&](const Job& other) { return other.failed_in == job.failed_in; });
    const auto is_member = [&](JobId other) { return std::ranges::binary_search(members, other); };
    trial.jobs = *job.failed_in;
    std::erase_if(trial.jobs, [&](JobId other) { return log_.ends_worker(other) && !is_member(other); });
    while (!is_member(trial.jobs.back())) trial.jobs.pop_back();
  } else if (purpose == Purpose::replay) {
    trial.jobs = log_.ran_before(id, open.attempts[0]);
    trial.jobs.push_back(id);
  } else if (purpose == Purpose::in_order) {
    members = waiting_with([&](const Job& other) { return other.first_of_file == job.first_of_file; });
    const auto has_failed = [&](JobId member) { return fails_run(cases_.at(member).attempts[0].outcome); };
    const auto only_in_forks = [&](JobId member) {
      return has_failed(member) && all_failures_forked(cases_.at(member).attempts);
    };
    trial.jobs = splits_.in_order(
        members, !open.circumstances.file_needs_order && std::ranges::all_of(members, has_failed));
    if (std::ranges::any_of(members, only_in_forks)) trial.worker = WorkerNeed::fresh;
    lane.files_in_trial.insert(job.first_of_file);
  } else if (purpose == Purpose::fresh && is_plain_failure(id, open) &&
             !was_tried(open.attempts, Purpose::elsewhere)) {
    trial.worker = WorkerNeed::unforked;  // a failure in any such worker clears the fork
  }
  trial.may_narrow = lane.traits.is_large && open.may_narrow && job.retries == 0 &&
                     !has_passed(open.attempts) &&
                     (purpose == Purpose::alone || purpose == Purpose::fresh || purpose == Purpose::traced);
  explain([&] { return fmt::format("{} runs again {}", job.test.id, reason_for(purpose)); });
  open_trial(std::move(trial), std::move(members));
}

void Judge::order_replays(JobId job) {
  std::vector<Sequence> round = replays_.next_round(job, lane_of(job).budget);
  if (round.empty()) return follow_replays(job, true);
  for (std::size_t place = 0; place < round.size(); ++place) {
    const Purpose purpose = round[place].size() == 1 ? Purpose::alone : Purpose::replay;
    explain([&] {
      return fmt::format("{} runs again after {} of the tests that ran before it when it failed",
                         jobs_[job].test.id, round[place].size() - 1);
    });
    open_trial({purpose, WorkerNeed::clean, std::move(round[place])}, {job}).place_in_round = place;
  }
}

Judge::Trial& Judge::open_trial(Assignment assignment, Sequence members) {
  const JobId first = members.at(0);
  const Purpose purpose = cases_.at(first).wanted;
  const unsigned number = assignment.trial = ++trials_ordered_;
  for (const JobId member : members) {
    move_to(member, Phase::in_trial);
    cases_.at(member).trials.insert(number);
  }
  lane_of(first).budget.trial_began(purpose);
  rulings_.trials.push_back(std::move(assignment));
  return trials_[number] = {jobs_[first].lane, purpose, std::move(members)};
}

}  // namespace testbay
