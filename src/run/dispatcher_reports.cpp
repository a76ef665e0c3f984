// What the slots report.
#include <algorithm>

#include "model/error.hpp"
#include "plan/lanes.hpp"
#include "run/dispatcher_parts.hpp"
#include "run/judging/out_of_memory.hpp"
#include "run/slots/repro_command.hpp"
#include "text/strings.hpp"

namespace testbay {
namespace {

constexpr unsigned most_failed_starts = 3;
// Each time that suppressed findings use a tool's print limit up, it grows by this factor, up to the highest.
constexpr std::uint64_t print_limit_growth = 100;
constexpr std::uint64_t highest_print_limit = 1'000'000;

// The same for the same ids in any order.
std::size_t fingerprint(const std::vector<Test>& tests) {
  std::size_t sum = 0;
  for (const auto& test : tests) sum += std::hash<std::string>()(test.id);
  return sum;
}

}  // namespace

// For the tests whose mark or override names a tool that their suite does not.
void Dispatcher::add_lanes(LaneId like, const std::set<std::string>& tools) {
  const bool is_stopped = !end_.reason.empty() || !stages_[plan_.lanes[like].stage].stopped.empty();
  if (is_stopped) return;
  for (const auto& tool : tools) {
    const Lane& model = plan_.lanes[like];
    const auto exists = [&](const Lane& lane) {
      return lane.key == LaneKey{model.key.suite, model.key.target, tool} &&
             lane.suite.paths == model.suite.paths;
    };
    if (std::ranges::any_of(plan_.lanes, exists)) continue;
    try {
      attend_during([&] { add_lane_under(plan_, model, tool); });
    } catch (const Error& error) {
      tally_.fail_setup(like, error.status(), error.what(), "");
      continue;
    }
    open_new_lanes();
  }
}

// For the tests whose mark or override gives them ranks. Without a launcher they are taken out of `jobs`.
void Dispatcher::find_launcher(LaneId lane, std::vector<JobId>& jobs) {
  const auto has_ranks = [&](JobId job) { return jobs_[job].shape->ranks.count > 0; };
  try {
    if (std::ranges::any_of(jobs, has_ranks)) attend_during([&] { add_launcher(plan_, plan_.lanes[lane]); });
  } catch (const Error& error) {
    tally_.fail_setup(lane, error.status(), error.what(), "");
    for (const JobId job : jobs) {
      if (has_ranks(job)) tally_.finish(job, Outcome::error, "never started: it has no launcher");
    }
    std::erase_if(jobs, has_ranks);
  }
}

void Dispatcher::take_listings() {
  for (auto wave = divider_.take_divided(); !wave.empty(); wave = divider_.take_divided()) {
    for (LaneListing& listing : wave) {
      const LaneId lane = listing.lane;
      const std::size_t stage = plan_.lanes[lane].stage;
      auto added = tally_.add_tests(std::move(listing));
      for (auto& jobs : added.in_order) find_launcher(lane, jobs);
      find_launcher(lane, added.to_run);
      if (!end_.reason.empty() || !stages_[stage].stopped.empty()) continue;
      for (auto& jobs : added.in_order) {
        if (!jobs.empty()) scheduler_.add(Order{Purpose::ordinary, WorkerNeed::clean, std::move(jobs)});
      }
      std::map<unsigned, std::vector<JobId>> rounds;
      for (const JobId job : added.to_run) rounds[jobs_[job].round].push_back(job);
      for (const auto& [round, jobs] : rounds) precedence_.add(stage, jobs, added.decided);
      add_lanes(lane, added.tools);
    }
  }
}

void Dispatcher::tell_command(JobId job, const std::vector<JobId>& earlier) {
  has_command_.resize(jobs_.size());
  if (jobs_[job].is_companion || (earlier.empty() && has_command_[jobs_[job].number])) return;
  has_command_[jobs_[job].number] = true;
  std::vector<const Test*> tests;
  tests.reserve(earlier.size() + 1);
  for (const JobId other : earlier) tests.push_back(&jobs_[other].test);
  tests.push_back(&jobs_[job].test);
  Reproduction command = repro_command(plan_, plan_.lanes[jobs_[job].lane], tests);
  std::ranges::copy(lanes_[jobs_[job].lane].seed_args, std::back_inserter(command.argv));
  publish(event::ReproCommand{job, std::move(command)});
}

bool Dispatcher::has_other_slot(const SlotEntry& entry) const {
  return std::ranges::any_of(slots_, [&](const auto& other) {
    return other.first != entry.id && other.second.lane == entry.lane && !other.second.slot->closing();
  });
}

void Dispatcher::note(LaneId lane, const std::string& text) {
  if (notes_.insert(plan_.lanes[lane].key.suite + text).second) {
    publish(event::Note{plan_.lanes[lane].key.suite + ": " + text});
  }
}

void Dispatcher::handle(SlotEntry& entry, report::Listed& listed) {
  LaneState& lane = lanes_[entry.lane];
  if (!std::exchange(lane.known.listed, true)) {
    lane.fingerprint = fingerprint(listed.tests);
    Lane& planned = plan_.lanes[entry.lane];
    StageState& stage = stages_[planned.stage];
    const said::Ready& about = listed.about_suite;
    stage.max_fail = std::max<std::size_t>(stage.max_fail, about.max_fail);
    if (planned.suite.junit.empty()) planned.suite.junit = about.junit;
    lane.needs_controller = about.needs_controller && !plan_.list_only;
    lane.seed_args = about.seed_args;
    if (!lane.seed_args.empty()) note(entry.lane, "pytest has " + join(lane.seed_args, " "));
    scheduler_.listed(entry.lane);
    divider_.listed({entry.lane, std::move(listed.tests)});
    take_listings();
  } else if (fingerprint(listed.tests) != lane.fingerprint) {
    note(entry.lane,
         "the ids of its tests differ between processes, so it keeps to the worker that listed them");
    scheduler_.keep_to_present_slots(entry.lane);
    if (has_other_slot(entry)) close(entry, false);
  }
}

void Dispatcher::handle(const SlotEntry& entry, const report::StartFailed& failure) {
  LaneState& lane = lanes_[entry.lane];
  if (!memory_.check(entry.id, now())) return;
  if (!lane.known.listed && !has_other_slot(entry)) {
    abandon(entry.lane, failure.status, "cannot list the tests: " + failure.message, failure.log);
  } else if (!has_other_slot(entry) && ++lane.failed_starts >= most_failed_starts) {
    abandon(entry.lane, exit_status::setup, "cannot start a worker: " + failure.message, failure.log);
  } else {
    if (lane.known.listed)
      note(entry.lane, "a further worker could not start, so fewer are used: " +
                           std::string(first_line(failure.message)));
    scheduler_.keep_to_present_slots(entry.lane);
  }
}

void Dispatcher::handle(const SlotEntry& entry, const report::ForkFailed& /*failure*/) {
  stop_forking(entry.lane);
}

void Dispatcher::handle(const SlotEntry& entry, const report::Allocated& bytes) {
  memory_.told(entry.id, bytes.held, bytes.peak);
}

void Dispatcher::handle(const SlotEntry& entry, const report::Stuck& /*stuck*/) {
  memory_.give_up_on(entry.id);
}

void Dispatcher::handle(SlotEntry& entry, const report::Began& began) {
  scheduler_.job_began(entry.id, now());
  mark(entry, Activity::working);
  const double at = entry.began_at[began.job] = now() - started_;
  if (!judge_.awaits(began.job, entry.order)) return;
  tell_command(began.job, {});
  publish(event::Started{began.job, entry.id, at});
}

void Dispatcher::handle(const SlotEntry& entry, const report::Provisional& passed) {
  if (judge_.awaits(passed.job, entry.order)) publish(event::Provisional{passed.job});
}

// An expected failure needs no trial, and is no culprit for others.
bool Dispatcher::meets_expectation(report::Tried& tried) {
  const Expectation* expected = jobs_[tried.job].expectation;
  Attempt& attempt = tried.attempt;
  if (expected == nullptr || attempt.crowded_out ||
      std::ranges::count(expected->outcomes, attempt.outcome) == 0)
    return false;
  attempt.outcome = Outcome::xfailed;
  attempt.message = "expected " + expected->describe() + ": " + attempt.message;
  return true;
}

void Dispatcher::handle(SlotEntry& entry, report::Tried& tried) {
  Attempt& attempt = tried.attempt;
  const auto began = entry.began_at.extract(tried.job);
  attempt.slot = entry.id;
  attempt.at = began ? began.mapped() : now() - started_;
  // A failure on a device that has since stopped answering says nothing of the test. But if it is the test
  // that will not die, it stands.
  const bool was_cut_short = attempt.outcome == Outcome::not_run && entry.device_lost;
  if (was_cut_short || (fails_run(attempt.outcome) && attempt.outcome != Outcome::timeout &&
                        !memory_.check(entry.id, now()))) {
    if (entry.order.trial == 0 && judge_.awaits(tried.job, entry.order))
      requeue(entry.lane, {tried.job}, false);
    return;
  }
  attempt.gpu_memory = memory_.take_peak(entry.id);
  attempt.crowded_out = ran_out_of_memory(attempt, workshop_.folder) && scheduler_.was_crowded(entry.id);
  judge_.ran(tried.job, attempt);
  if (jobs_[tried.job].is_companion) return tally_.check_companion(tried.job, attempt);
  const bool under_tool = plan_.lanes[entry.lane].tool != nullptr;
  if (!judge_.awaits(tried.job, entry.order) || tally_.is_finished(tried.job)) {
    tally_.keep_unclaimed(entry.lane, std::move(attempt.findings), attempt.log);
  } else if (attempt.outcome == Outcome::not_run) {
    if (!judge_.has_case(tried.job)) tally_.finish(tried.job, attempt.outcome, attempt.message, attempt.log);
  } else if (meets_expectation(tried)) {
    judge_.attempted(tried.job, std::move(attempt));
  } else if (under_tool && !fails_run(attempt.outcome) && !judge_.has_case(tried.job)) {
    entry.provisional.push_back(std::move(tried));
  } else {
    entry.trial_passed =
        entry.trial_passed || (!fails_run(attempt.outcome) && attempt.purpose != Purpose::plain);
    const bool is_first_failure = fails_run(attempt.outcome) && !judge_.has_case(tried.job);
    const Attempt copy = is_first_failure ? attempt : Attempt{};
    judge_.attempted(tried.job, std::move(attempt));
    if (is_first_failure && judge_.has_case(tried.job)) publish(event::Suspected{tried.job, copy});
  }
}

void Dispatcher::handle(const SlotEntry& entry, report::Returned& returned) {
  if (entry.order.trial != 0) return;
  std::erase_if(returned.jobs, [&](JobId job) { return !judge_.awaits(job, entry.order); });
  if (!returned.jobs.empty()) requeue(entry.lane, std::move(returned.jobs), returned.together);
}

void Dispatcher::handle(const SlotEntry& entry, const report::OrderDone& /*done*/) {
  scheduler_.order_done(entry.id, now());
  if (entry.order.trial != 0) judge_.trial_ended(entry.order, now() - entry.ordered_at);
}

void Dispatcher::handle(const SlotEntry& entry, report::Problem& problem) {
  if (problem.findings.empty() && !memory_.check(entry.id, now())) return;
  for (const auto& finding : problem.findings)
    lanes_[entry.lane].known.outside_findings.insert(finding.origin());
  tally_.blame_suite(entry.lane, problem.message, std::move(problem.findings), problem.log);
}

void Dispatcher::handle(const SlotEntry& entry, const said::Stop& stop) {
  stop_session(entry.lane, stop, "");
}

// The first reason stands: the controller's plugins and each worker's are likely to give the same.
void Dispatcher::stop_session(LaneId lane, const said::Stop& stop, const std::string& log) {
  const std::size_t stage = plan_.lanes[lane].stage;
  if (!stages_[stage].stopped.empty()) return;
  if (stop.is_error) tally_.blame_suite(lane, stop.message, {}, log);
  stop_stage(stage, plan_.stages[stage].name() + ": " + stop.message);
}

void Dispatcher::handle(const SlotEntry& entry, report::Unclaimed& found) {
  tally_.keep_unclaimed(entry.lane, std::move(found.findings), found.log);
}

void Dispatcher::handle(SlotEntry& entry, const report::ToolClosed& closed) {
  using State = Closing::State;
  const Closing& closing = closed.closing;
  auto provisional = std::exchange(entry.provisional, {});
  const bool trial_passed = std::exchange(entry.trial_passed, false);
  std::uint64_t& print_limit = lanes_[entry.lane].known.print_limit;
  const bool can_print_more =
      closing.state == State::print_limit_reached && closed.print_limit < highest_print_limit;
  if (can_print_more) {
    print_limit = std::max(print_limit, closed.print_limit * print_limit_growth);
  } else {
    for (const auto& [rule, count] : closed.suppressed)
      publish(event::Suppressed{rule->describe(), rule->reason, count});
  }
  if (closing.proves()) {
    const auto ran = [](const report::Tried& tried) { return tried.attempt.outcome != Outcome::skipped; };
    if (trial_passed || std::ranges::any_of(provisional, ran)) {
      tally_.count_tool_instance(entry.lane, closing.state == State::checked, closed.log);
    }
    for (auto& [job, attempt] : provisional) judge_.attempted(job, std::move(attempt));
    return;
  }
  if (closing.state == State::unusable) abandon(entry.lane, exit_status::setup, closing.reason, closed.log);
  if (closing.state == State::disagrees) lanes_[entry.lane].known.tool_hides_repeats = true;
  // Errors that were counted and never shown, or a verdict that has already relied on this instance.
  if (!closed.explained && (closing.state == State::disagrees || trial_passed)) {
    tally_.blame_suite(entry.lane, closing.reason, {}, closed.log);
  }
  std::vector<JobId> again;
  for (const auto& [job, attempt] : provisional) {
    if (closed.explained || can_print_more || unproven_once_.insert(job).second) {
      again.push_back(job);
    } else {
      tally_.finish(job, Outcome::error, "not proven clean in two attempts: " + closing.reason, closed.log);
    }
  }
  if (!closed.explained && !again.empty()) note(entry.lane, closing.reason + ", so its tests run again");
  requeue(entry.lane, std::move(again), false);
}

void Dispatcher::stop_forking(LaneId lane) {
  lanes_[lane].known.templates = false;
  note(lane,
       "its tests do not work in a forked worker, so workers are started afresh; --no-fork skips finding "
       "that out");
}

}  // namespace testbay
