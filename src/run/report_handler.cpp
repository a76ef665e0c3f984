#include "run/report_handler.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "exec/repro_command.hpp"
#include "model/error.hpp"
#include "os/explain.hpp"
#include "text/strings.hpp"
#include "text/units.hpp"
#include "verdict/death.hpp"
#include "verdict/out_of_memory.hpp"

namespace testbay {
namespace {

constexpr unsigned most_failed_starts = 3;

// The same for the same ids in any order.
std::size_t fingerprint(const std::vector<Test>& tests) {
  std::size_t sum = 0;
  for (const auto& test : tests) sum += std::hash<std::string>()(test.id);
  return sum;
}

// An expected failure needs no trial, and is no culprit for others.
bool apply_expectation(const Job& job, Attempt& attempt) {
  const auto is_met = [&](Outcome expected) {
    return expected == attempt.outcome || expected == attempt.under.own_outcome;
  };
  if (job.expectation == nullptr || attempt.crowded_out ||
      std::ranges::none_of(job.expectation->outcomes, is_met))
    return false;
  attempt.outcome = Outcome::xfailed;
  attempt.message = "expected " + job.expectation->describe() + ": " + attempt.message;
  return true;
}

}  // namespace

void ReportHandler::take_reports() {
  for (auto& entry : pool_.slots()) {
    OpenSlot& open = entry.second;
    for (Report& report : open.slot->take_reports())
      std::visit([&](auto& what) { handle(open, what); }, report);
  }
}

void ReportHandler::handle(OpenSlot& open, report::Listed& listed) {
  LaneState& lane = control_.state(open.lane);
  if (!std::exchange(lane.known.listed, true)) {
    lane.fingerprint = fingerprint(listed.tests);
    listings_.add(open.lane, std::move(listed));
    listings_.advance();
  } else if (fingerprint(listed.tests) != lane.fingerprint) {
    control_.note(
        open.lane,
        "the ids of its tests differ between processes, so it keeps to the worker that listed them");
    scheduler_.keep_to_present_slots(open.lane);
    if (pool_.has_other_slot(open)) pool_.close(open, false);
  }
}

void ReportHandler::handle(const OpenSlot& open, const report::StartFailed& failure) {
  LaneState& lane = control_.state(open.lane);
  if (!memory_.check(open.id, now())) return;
  if (!lane.known.listed && !pool_.has_other_slot(open)) {
    control_.abandon(open.lane, failure.status, "cannot list the tests: " + failure.message, failure.log);
  } else if (!pool_.has_other_slot(open) && ++lane.failed_starts >= most_failed_starts) {
    control_.abandon(open.lane, exit_status::setup, "cannot start a worker: " + failure.message, failure.log);
  } else {
    if (lane.known.listed) {
      control_.note(open.lane, "a further worker could not start, so fewer are used: " +
                                   std::string(first_line(failure.message)));
    }
    scheduler_.keep_to_present_slots(open.lane);
  }
}

void ReportHandler::handle(const OpenSlot& open, const report::ForkFailed& /*failure*/) {
  control_.stop_forking(open.lane);
}

void ReportHandler::handle(const OpenSlot& open, const report::NarrowingFailed& /*failure*/) {
  explain([&] {
    return lanes_[open.lane].name() + " cannot be collected in part, so its trials collect it whole";
  });
  control_.state(open.lane).known.narrowing = false;
}

void ReportHandler::handle(const OpenSlot& open, const report::Allocated& bytes) {
  memory_.told(open.id, bytes.held, bytes.peak);
}

void ReportHandler::handle(const OpenSlot& open, const report::Stuck& /*stuck*/) {
  memory_.give_up_on(open.id);
}

void ReportHandler::handle(OpenSlot& open, const report::Began& began) {
  scheduler_.job_began(open.id, now());
  pool_.mark(open, Activity::working);
  const double at = open.began_at[began.job] = publisher_.elapsed();
  if (!judge_.awaits(began.job, open.assignment)) return;
  publish_command(began.job, {});
  publisher_.publish(event::Started{began.job, open.id, at});
}

void ReportHandler::handle(const OpenSlot& open, const report::Provisional& passed) {
  if (judge_.awaits(passed.job, open.assignment)) publisher_.publish(event::Provisional{passed.job});
}

void ReportHandler::handle(OpenSlot& open, Tried& tried) {
  Attempt& attempt = tried.attempt;
  const auto began = open.began_at.extract(tried.job);
  has_termination_ = has_termination_ || was_terminated(attempt.outcome, attempt.message);
  attempt.slot = open.id;
  attempt.at = began ? began.mapped() : publisher_.elapsed();
  // A failure on a device that has since stopped answering says nothing of the test. But if it is the test
  // that will not die, it stands.
  const bool was_cut_short = attempt.outcome == Outcome::not_run && open.device_lost;
  if (was_cut_short ||
      (fails_run(attempt.outcome) && attempt.outcome != Outcome::timeout && !memory_.check(open.id, now()))) {
    if (open.assignment.trial != 0 || !judge_.awaits(tried.job, open.assignment)) return;
    explain([&] { return jobs_[tried.job].test.id + " runs again, since its GPU has stopped answering"; });
    return control_.requeue(open.lane, {tried.job}, false);
  }
  attempt.gpu_memory = memory_.take_peak(open.id);
  attempt.crowded_out =
      ran_out_of_memory(attempt, context_.folder) && scheduler_.placement().was_crowded(open.id);
  judge_.ran(tried.job, attempt);
  if (jobs_[tried.job].is_satisfied) {
    tally_.check_satisfied(tried.job, attempt);
  } else if (!judge_.awaits(tried.job, open.assignment) || tally_.is_finished(tried.job)) {
    tally_.keep_unclaimed(open.lane, std::move(attempt.findings), attempt.log);
  } else if (attempt.outcome != Outcome::not_run) {
    count_attempt(open, tried);
  } else if (!judge_.has_case(tried.job)) {
    tally_.finish(tried.job, attempt.outcome, attempt.message, attempt.log);
  }
}

void ReportHandler::count_attempt(OpenSlot& open, Tried& tried) {
  Attempt& attempt = tried.attempt;
  const bool is_first = !judge_.has_case(tried.job);
  const bool is_expected = apply_expectation(jobs_[tried.job], attempt);
  const bool has_failed = fails_run(attempt.outcome);
  if (!has_failed && !is_expected) {
    if (is_first && lanes_[open.lane].tool) return open.provisional.push_back(std::move(tried));
    open.trial_passed = open.trial_passed ||
                        (attempt.purpose != Purpose::plain && !is_other_tool(tool_mode_for(attempt.purpose)));
  }
  const auto failure = is_first && has_failed ? std::optional(attempt) : std::nullopt;
  judge_.attempted(tried.job, std::move(attempt), open.assignment.trial);
  if (failure && judge_.has_case(tried.job)) tally_.suspect(tried.job, *failure);
}

void ReportHandler::handle(const OpenSlot& open, report::Returned& returned) {
  if (open.assignment.trial != 0) return;
  std::erase_if(returned.jobs, [&](JobId job) { return !judge_.awaits(job, open.assignment); });
  if (returned.jobs.empty()) return;
  explain([&] {
    return fmt::format(
        "slot {} gives back {} from {} on, {}", open.id, plural(returned.jobs.size(), "test"),
        jobs_[returned.jobs[0]].test.id,
        returned.together ? "to see if a finding is theirs" : "which its worker did not get to");
  });
  control_.requeue(open.lane, std::move(returned.jobs), returned.together);
}

void ReportHandler::handle(const OpenSlot& open, const report::AssignmentDone& /*done*/) {
  scheduler_.assignment_done(open.id, now());
  if (open.assignment.trial != 0) judge_.trial_ended(open.assignment.trial, now() - open.assigned_at);
}

void ReportHandler::handle(const OpenSlot& open, report::Problem& problem) {
  if (problem.findings.empty() && !memory_.check(open.id, now())) return;
  for (const auto& finding : problem.findings)
    control_.state(open.lane).known.outside_findings.insert(finding.origin());
  tally_.blame_suite(open.lane, problem.message, std::move(problem.findings), problem.log);
}

void ReportHandler::handle(const OpenSlot& open, const said::Stop& stop) {
  control_.stop_session(open.lane, stop, "");
}

void ReportHandler::handle(const OpenSlot& open, report::Unclaimed& found) {
  tally_.keep_unclaimed(open.lane, std::move(found.findings), found.log);
}

void ReportHandler::handle(const OpenSlot& open, const report::LaunchedNearby& nearby) {
  sparer_.add_outside(nearby.job, nearby.record);
  if (!lanes_[open.lane].follows_records && !tally_.is_finished(nearby.job))
    kernels_.add_outside(nearby.job, nearby.record);
}

void ReportHandler::handle(const OpenSlot& /*open*/, const report::Suppressed& some) {
  for (const auto& [rule, count] : some.counts)
    publisher_.publish(event::Suppressed{rule->describe(), rule->reason, count});
}

void ReportHandler::handle(OpenSlot& open, const report::ToolClosed& closed) {
  using State = Closing::State;
  const Closing& closing = closed.end.closing;
  LaneKnowledge& known = control_.state(open.lane).known;
  std::vector<Tried> provisional = std::exchange(open.provisional, {});
  const bool trial_passed = std::exchange(open.trial_passed, false);
  Sequence jobs;
  std::ranges::transform(provisional, std::back_inserter(jobs), &Tried::job);
  ProofRuling ruling = proof_.rule_on(closed.end, jobs, trial_passed);
  known.print_limit = std::max(known.print_limit, ruling.higher_print_limit);
  // With a higher limit, the next instance counts them again.
  if (ruling.higher_print_limit == 0) handle(open, report::Suppressed{closed.suppressed});
  if (closing.proves()) {
    const auto ran = [](const Tried& tried) { return tried.attempt.outcome != Outcome::skipped; };
    if (trial_passed || std::ranges::any_of(provisional, ran))
      tally_.count_tool_instance(open.lane, closing.state == State::checked, closed.log);
    for (auto& [job, attempt] : provisional) judge_.attempted(job, std::move(attempt), 0);
    return;
  }
  if (closing.state == State::unusable)
    control_.abandon(open.lane, exit_status::setup, closing.reason, closed.log);
  if (closing.state == State::disagrees) known.tool_hides_repeats = true;
  if (ruling.blames_suite) tally_.blame_suite(open.lane, closing.reason, {}, closed.log);
  for (const JobId job : ruling.unproven)
    tally_.finish(job, Outcome::error, "not proven clean in two attempts: " + closing.reason, closed.log);
  if (ruling.again.empty()) return;
  if (!closed.end.is_explained) control_.note(open.lane, closing.reason + ", so its tests run again");
  explain([&] {
    return fmt::format("slot {} gives back {}, unproven: {}", open.id, plural(ruling.again.size(), "test"),
                       closing.reason);
  });
  control_.requeue(open.lane, std::move(ruling.again), false);
}

void ReportHandler::take_rulings(HistoryAdvisor& history) {
  Rulings rulings = judge_.take_rulings();
  for (const auto& [job, earlier] : rulings.fails_after) publish_command(job, earlier);
  for (auto& [job, result] : rulings.settled) tally_.finish(job, std::move(result));
  for (Assignment& trial : rulings.trials) scheduler_.add(std::move(trial));
  std::map<LaneId, Sequence> again;
  for (const JobId job : rulings.again) again[jobs_[job].lane].push_back(job);
  for (auto& [lane, jobs] : again) control_.requeue(lane, std::move(jobs), false);
  for (const auto& [id, open] : pool_.slots()) {
    if (std::ranges::count(rulings.spoiled, open.slot->process().worker()) > 0) scheduler_.retire_worker(id);
  }
  for (const auto& [job, lesson] : rulings.lessons) {
    if (lesson == Lesson::file_needs_order) history.learn_order(jobs_[job]);
    if (lesson == Lesson::needs_own_process) history.learn_to_isolate(jobs_[job]);
    if (lesson == Lesson::forks_unsafe) control_.stop_forking(jobs_[job].lane);
  }
}

// The command that repeats the job after these others. Without any, it is published only once.
void ReportHandler::publish_command(JobId id, const Sequence& earlier) {
  const Job& job = jobs_[id];
  has_command_.resize(jobs_.size());
  if (job.is_satisfied || (earlier.empty() && has_command_[job.number])) return;
  has_command_[job.number] = true;
  std::vector<const Test*> tests;
  tests.reserve(earlier.size() + 1);
  for (const JobId other : earlier) tests.push_back(&jobs_[other].test);
  tests.push_back(&job.test);
  const Lane& lane = lanes_[job.lane];
  event::ReproCommand repro{id, repro_command(context_.plan, lane, tests, lane.tool != nullptr)};
  std::ranges::copy(control_.state(job.lane).seed_args, std::back_inserter(repro.command.argv));
  if (lane.suite.framework == "ctest" && !lane.tool)
    repro.direct = repro_command(context_.plan, lane, tests, true);
  publisher_.publish(std::move(repro));
}

void ReportHandler::follow_devices() {
  for (const std::size_t device : memory_.take_lost()) retire_device(device);
  const Stranded stranded = scheduler_.take_stranded(now());
  for (const Assignment& trial : stranded.trials) judge_.trial_ended(trial.trial, 0);
  for (const JobId id : stranded.jobs) {
    const Job& job = jobs_[id];
    if (judge_.has_case(id)) continue;
    const bool for_memory = std::ranges::none_of(
        job.shape->devices, [&](std::size_t device) { return retired_devices_.contains(device); });
    tally_.finish(id, Outcome::error,
                  for_memory ? "never started: it needs " + format_size(job.demand.declared) +
                                   " of GPU memory, and other programs leave less than that"
                             : "never started: too few of the GPUs that it can use still answer");
  }
}

void ReportHandler::retire_device(std::size_t device) {
  const auto what = describe(context_.plan.devices()[device]) + " has stopped answering";
  publisher_.note(what + ", so it is no longer used");
  scheduler_.placement().retire_device(device);
  retired_devices_.insert(device);
  for (auto& [id, open] : pool_.slots()) {
    if (std::ranges::count(open.devices, device) == 0) continue;
    open.device_lost = true;
    pool_.close(open, true);
  }
  for (LaneId id = 0; id < lanes_.size(); ++id) {
    if (!control_.state(id).is_running) continue;
    const Shape usual = Selector(context_.plan, lanes_[id]).listing_shape();
    const auto left = std::ranges::count_if(
        usual.devices, [&](std::size_t other) { return !retired_devices_.contains(other); });
    if (usual.anchor == device || std::cmp_less(left, usual.gpus))
      control_.abandon(id, exit_status::setup, what + ", and no other can take its place", "");
  }
}

}  // namespace testbay
