#include "run/slots/batch_slot.hpp"

#include <algorithm>
#include <csignal>

#include "model/error.hpp"
#include "model/event.hpp"
#include "os/scripts.hpp"
#include "os/shim.hpp"
#include "run/slots/narrow.hpp"

namespace testbay {
namespace {

using Cause = Watchdog::Cause;

constexpr std::string_view shim_status = "status";

}  // namespace

void BatchSlot::open() {
  if (known_.listed) return;
  const auto command = start_listing();
  state_ = State::listing;
  command ? keeper_.run(*command) : end_listing({});
}

std::optional<Command> BatchSlot::start_listing() {
  const auto command = framework().list_command(environment_, keeper_.scratch());
  if (!command) return std::nullopt;
  begin_worker();
  lister_ = command->argv.at(0);
  return in_place(*command);
}

report::Listed BatchSlot::read_listing(const ProcessEnd& end) {
  if (watchdog_.cause()) throw SetupError("it " + timeout_message(false));
  const bool has_listed =
      framework().lists_with_any_status() ? end.how == ProcessEnd::How::exited : end.exited_with(0);
  if (!has_listed) throw SetupError("it " + end.describe() + line_ends_hint(lister_));
  return {framework().read_listing(keeper_.scratch())};
}

void BatchSlot::end_listing(const ProcessEnd& end) {
  state_ = closing_ ? State::closed : State::idle;
  try {
    if (watchdog_.cause() != Cause::interrupt) tell(read_listing(end));
  } catch (const Error& error) {
    const bool is_usage = error.status() == exit_status::usage;
    tell(report::StartFailed{error.status(), is_usage ? error.what() : with_cause(error.what()),
                             worker_log_.finish()});
    close(false);
  }
  forget_worker();
  watchdog_.reset();
}

std::vector<const Test*> BatchSlot::tests_of(const std::vector<JobId>& jobs) const {
  std::vector<const Test*> tests;
  tests.reserve(jobs.size());
  for (const JobId job : jobs) tests.push_back(&workshop_.jobs[job].test);
  return tests;
}

void BatchSlot::run(const Order& order, std::size_t failures_allowed) {
  const auto rest =
      order.jobs.begin() + static_cast<std::ptrdiff_t>(framework().capacity(tests_of(order.jobs)));
  if (rest != order.jobs.end()) tell(report::Returned{{rest, order.jobs.end()}});
  BatchRun run;
  run.purpose = order.purpose;
  run.jobs.assign(order.jobs.begin(), rest);
  run.failures_allowed = failures_allowed;
  mode_ = tool_mode_for(order.worker);
  start(std::move(run));
}

void BatchSlot::start(BatchRun run) {
  tool_.reset();
  begin_worker();
  run_ = std::move(run);
  run_.positions.resize(run_.jobs.size());
  run_.has_verdict.resize(run_.jobs.size());
  if (!run_.is_exit_check) start_tool(run_.jobs.size() == 1, !lane_.framework);
  last_read_ = machine_time();
  keeper_.run(start_batch(tests_of(run_.jobs)));
  arm_for_startup();
  state_ = State::running;
  take_progress();  // a command has begun already
}

BatchPlace BatchSlot::place() {
  return {workshop_.loop, [this] { pump(); }, keeper_.scratch()};
}

Command BatchSlot::start_batch(const std::vector<const Test*>& tests) {
  batch_ = framework().new_batch(tests, place());
  Command command = batch_->command(environment_);
  if (has_shim()) command.strays = Strays::killed;  // the tool would wait for them
  hosts_strays_ = command.strays == Strays::spared;
  return under_tool(has_shim() ? with_shim(std::move(command), keeper_.scratch() / shim_status) : command);
}

void BatchSlot::close(bool interrupt) {
  closing_ = true;
  if (state_ == State::idle) state_ = State::closed;
  if (interrupt || state_ == State::listing || run_.jobs.size() > 1) {
    watchdog_.stop(Cause::interrupt, Watchdog::Step::terminate, now());
  }
}

Capture& BatchSlot::log_of(std::optional<std::size_t> test) {
  if (!test || run_.has_verdict[*test] || run_.is_exit_check) return worker_log_;
  const auto found = run_.logs.find(*test);
  if (found != run_.logs.end()) return found->second;
  return run_.logs.emplace(*test, new_test_log(job_of(*test))).first->second;
}

OutputSink BatchSlot::output_sink() {
  return [this](std::optional<std::size_t> test, std::string_view bytes) { log_of(test).write(bytes); };
}

void BatchSlot::pump() {
  const auto end = keeper_.poll();
  if (state_ != State::running) {
    keeper_.read_output([&](std::string_view bytes) { worker_log_.write(bytes); });
    if (end && state_ == State::listing) end_listing(*end);
    if (end && end->how == ProcessEnd::How::lost) close(false);
    return;
  }
  const double time = machine_time();
  if (end) run_.ended_at = end->at;
  follow();
  last_read_ = time;
  if (tool_) watch_tool(end.has_value());
  if (end) end_batch(*end);
}

void BatchSlot::follow() {
  batch_->receive();
  keeper_.read_output([&](std::string_view bytes) { batch_->route_output(bytes, output_sink()); });
  take_progress();
  if (const auto timeout = batch_->take_new_timeout(); timeout && run_.running) {
    Job job = job_of(*run_.running);
    job.timeout = *timeout;
    arm_for_test(job);
  }
}

void BatchSlot::take_progress(bool even_after_timeout) {
  auto progress = batch_->take_progress();
  if (watchdog_.cause() == Cause::timeout && !even_after_timeout)
    return;  // the test stays to blame if it outlasts SIGTERM
  for (auto& step : progress) std::visit([&](auto& what) { handle(what); }, step);
}

void BatchSlot::handle(const progress::Began& began) {
  run_.running = began.test;
  run_.running_since = now();
  run_.began_after[began.test] = last_read_;
  run_.positions[began.test] = static_cast<std::uint32_t>(run_.begun.size());
  run_.begun.push_back(run_.jobs[began.test]);
  arm_for_test(workshop_.jobs[run_.jobs[began.test]]);
  if (!run_.is_exit_check) tell(report::Began{run_.jobs[began.test]});
}

void BatchSlot::handle(const progress::Between& /*between*/) {
  run_.running.reset();
  arm_for_startup();
}

void BatchSlot::handle(const progress::Output& output) {
  log_of(batch_->has_own_output(output.test) ? std::optional(output.test) : std::nullopt).write(output.bytes);
}

void BatchSlot::handle(progress::Problem& problem) {
  run_.has_problem = true;
  if (problem.stops_suite) return tell(said::Stop{std::move(problem.message)});
  if (run_.is_exit_check) problem.message = "without its failing tests, " + problem.message;
  report::Problem told{std::move(problem.message), {}, worker_log_.name()};
  if (tool_) {
    run_.held_problems.push_back(std::move(told));
  } else {
    tell(std::move(told));
  }
}

// A runner that was held up has missed the moment to end the test. The framework's own measure tells, as far
// as it is possible: a test may have tampered with that clock.
bool BatchSlot::has_overrun(const progress::Verdict& verdict) const {
  const auto earliest = run_.began_after.find(verdict.test);
  if (earliest == run_.began_after.end()) return false;
  const double ended = run_.ended_at > 0 ? run_.ended_at : machine_time();
  const double began = std::max(ended - verdict.seconds, earliest->second);
  return from_machine_time(ended) - from_machine_time(began) >
         job_of(verdict.test).timeout * lane_.limits.factor;
}

void BatchSlot::handle(progress::Verdict& verdict) {
  if (run_.running == verdict.test) run_.running.reset();
  if (!watchdog_.cause() && has_overrun(verdict))
    verdict = {verdict.test, Outcome::timeout, verdict.seconds, timeout_message(true)};
  const JobId job = run_.jobs[verdict.test];
  if (fails_run(verdict.outcome)) run_.failed.push_back(job);
  if (verdict.outcome == Outcome::passed) run_.passed.push_back(job);
  if (run_.is_exit_check) {
    // By itself, a CTest entry is judged by its exit status.
    if (const Test& test = job_of(verdict.test).test;
        fails_run(verdict.outcome) && run_.jobs.size() == 1 && test.own_process == OwnProcess::by_default)
      tell(report::Problem{
          test.id + " fails in a process of its own: " + verdict.message, {}, worker_log_.name()});
    return;
  }
  Attempt attempt = new_attempt(run_.purpose, run_.positions[verdict.test]);
  attempt.outcome = verdict.outcome;
  attempt.seconds = verdict.seconds;
  attempt.message = std::move(verdict.message);
  add_evidence(verdict.test, attempt);
  if (!batch_->has_own_output(verdict.test)) {
    attempt.log = worker_log_.recent().empty() ? "" : worker_log_.name();
  } else if (fails_run(attempt.outcome) || run_.logs.contains(verdict.test)) {
    complete(attempt, {}, log_of(verdict.test));
  }
  run_.logs.erase(verdict.test);
  run_.has_verdict[verdict.test] = true;
  if (run_.failures_allowed > 0 && run_.failed.size() >= run_.failures_allowed &&
      run_.begun.size() < run_.jobs.size())
    abandon();
  if (!tool_) {
    tell(report::Tried{job, std::move(attempt)});
    return;
  }
  if (!fails_run(attempt.outcome) && attempt.outcome != Outcome::not_run) tell(report::Provisional{job});
  run_.held.push_back({job, std::move(attempt)});
}

void BatchSlot::watch_tool(bool at_rest) {
  const std::size_t ended = run_.begun.size() - (run_.running ? 1 : 0);
  ToolNews news = tool_->read(at_rest);
  // Where a test is a whole process, all that happens in that process is the test's.
  const bool has_outside = workshop_.jobs[run_.jobs[0]].test.own_process == OwnProcess::no;
  const auto outside = std::ranges::stable_partition(news.findings, [&](const Finding& finding) {
    if (!has_outside) return true;
    return finding.kind != finding_kind::leak && !known_.outside_findings.contains(finding.origin()) &&
           !framework().is_outside_tests(finding);
  });
  if (!outside.empty()) {
    std::vector<Finding> findings(outside.begin(), outside.end());
    for (const Finding& finding : findings) run_.outside_origins.push_back(finding.origin());
    tell(report::Problem{"outside any test: " + summary_of(findings), findings, tool_log_});
    news.findings.erase(outside.begin(), outside.end());
  }
  if (news.findings.empty()) {
    if (run_.inside.findings.empty()) run_.clean_until = ended;
    return;
  }
  run_.inside.add(std::move(news));
  if (run_.jobs.size() > 1) abandon();  // nothing that it does from here on would count
}

BatchSlot::Ending BatchSlot::read_ending(const ProcessEnd& outermost,
                                         const std::optional<std::string>& timed_out) {
  auto program = has_shim() ? take_shim_status(keeper_.scratch() / shim_status) : outermost;
  if (program) program->at = outermost.at;
  return {program,
          (program ? "the program " : lane_.key.tool + " ") +
              timed_out.value_or(program.value_or(outermost).describe()),
          tool_ ? tool_->closing(outermost) : Closing{}};
}

void BatchSlot::end_batch(const ProcessEnd& outermost) {
  const auto cause = watchdog_.cause();
  const Ending ending =
      read_ending(outermost, cause == Cause::timeout ? std::optional(timeout_message(false)) : std::nullopt);
  const bool hung_outside = cause == Cause::timeout && !run_.running;
  batch_->finish(
      hung_outside ? ProcessEnd{ProcessEnd::How::timed_out} : (cause ? std::nullopt : ending.program),
      output_sink());
  take_progress(hung_outside);
  const bool explained = run_.running || cause == Cause::interrupt || cause == Cause::abandoned ||
                         ending.was_stopped || !run_.inside.findings.empty();
  if (run_.running && cause != Cause::abandoned) end_running_test(*run_.running, ending);
  const bool has_findings = !run_.inside.findings.empty();
  if (run_.is_exit_check) {
    if (cause == Cause::interrupt)
      tell(report::Problem{
          "the run was stopped before the exit status of its passing tests was known", {}, ""});
  } else if (run_.jobs.size() > 1 && has_findings) {
    search_for_findings();
  } else {
    if (cause != Cause::interrupt) blame_unstarted(ending.account);
    tell_held(ending.closing);
  }
  if (tool_) tell_tool_closed(ending.closing, explained);
  worker_log_.finish();
  forget_worker();
  watchdog_.reset();
  closing_ = closing_ || hosts_strays_ || outermost.how == ProcessEnd::How::lost;
  BatchRun check;
  check.is_exit_check = true;
  if (!closing_ && !has_findings && cause != Cause::interrupt) check.jobs = jobs_to_check();
  if (!check.jobs.empty()) return start(std::move(check));
  tell(report::OrderDone{});
  state_ = closing_ ? State::closed : State::idle;
}

// Empty unless the worker that has ended calls for an exit check.
std::vector<JobId> BatchSlot::jobs_to_check() const {
  if (run_.purpose != Purpose::ordinary || run_.has_problem || run_.failed.empty()) return {};
  const std::set<JobId> failed(run_.failed.begin(), run_.failed.end());
  std::vector<JobId> jobs;
  if (run_.is_exit_check) {
    std::ranges::copy_if(run_.jobs, std::back_inserter(jobs),
                         [&](JobId job) { return !failed.contains(job); });
    return jobs;
  }
  const auto may_be_excused = [&](JobId id) {
    const Job& job = workshop_.jobs[id];
    return job.expectation != nullptr || job.retries > 0 || job.test.own_process == OwnProcess::by_default;
  };
  return std::ranges::all_of(failed, may_be_excused) ? run_.passed : jobs;
}

void BatchSlot::end_running_test(std::size_t test, const Ending& ending) {
  progress::Verdict verdict{test, Outcome::crashed, now() - run_.running_since, ending.account};
  if (watchdog_.cause() == Cause::timeout) {
    verdict.outcome = Outcome::timeout;
    verdict.message = timeout_message(true);
  } else if (watchdog_.cause()) {
    verdict.outcome = Outcome::not_run;
    verdict.message = was_running_message;
  } else if (ending.was_refused) {
    verdict.outcome = Outcome::error;
  } else if (!ending.program) {
    verdict.outcome = Outcome::error;
    verdict.message += " during the test";
  } else if (ending.program->how == ProcessEnd::How::exited) {
    verdict.message = "exited early: " + verdict.message + " during the test";
  }
  handle(verdict);
}

// If no test got a verdict, another batch of the same tests would get no further.
void BatchSlot::blame_unstarted(const std::string& how) {
  if (std::ranges::count(run_.has_verdict, true) > 0) return;
  for (std::size_t test = 0; test < run_.jobs.size(); ++test) {
    const auto* what = run_.begun.empty() ? "never started: " : "has no verdict: ";
    progress::Verdict verdict{test, Outcome::error, 0, with_cause(what + how)};
    run_.positions[test] = 0;
    handle(verdict);
  }
}

void BatchSlot::tell_held(const Closing& closing) {
  if (!run_.inside.findings.empty() && run_.held.empty()) {
    tell(report::Unclaimed{std::move(run_.inside.findings), tool_log_});
  } else if (!run_.inside.findings.empty()) {
    run_.inside.findings.back().count += closing.unprinted;
    auto& [job, attempt] = run_.held.front();
    Capture log = new_test_log(workshop_.jobs[job]);
    complete(attempt, std::move(run_.inside), log);
    attempt.under.race_may_be_outside = lane_.framework &&
                                        workshop_.jobs[job].test.own_process == OwnProcess::no &&
                                        attempt.findings[0].kind == finding_kind::race;
    run_.held_problems.clear();  // they follow from the fault
  }
  std::ranges::stable_sort(run_.held, {}, [](const report::Tried& tried) { return tried.attempt.position; });
  const std::string unchecked = tool_ ? tool_->take_unchecked() : "";
  for (auto& tried : run_.held) {
    tried.attempt.unchecked = unchecked;
    tried.attempt.under.outside_origins = run_.outside_origins;
    tell(std::move(tried));
  }
  for (auto& problem : run_.held_problems) tell(std::move(problem));
  std::vector<JobId> unfinished;
  for (std::size_t test = 0; test < run_.jobs.size(); ++test) {
    if (!run_.has_verdict[test]) unfinished.push_back(run_.jobs[test]);
  }
  if (!unfinished.empty()) tell(report::Returned{std::move(unfinished)});
}

void BatchSlot::search_for_findings() {
  // Failed calls after the first finding are its echoes in other tests, and will not recur.
  auto& findings = run_.inside.findings;
  const auto is_echo = [](const Finding& finding) { return finding.kind == finding_kind::api_error; };
  findings.erase(std::remove_if(findings.begin() + 1, findings.end(), is_echo), findings.end());
  tell(report::Unclaimed{std::move(findings), tool_log_});
  if (run_.begun.empty()) run_.begun.push_back(run_.jobs.front());
  for (auto& group : narrow(run_.begun, run_.clean_until)) tell(report::Returned{std::move(group), true});
  std::ranges::sort(run_.begun);
  std::erase_if(run_.jobs, [&](JobId job) { return std::ranges::binary_search(run_.begun, job); });
  if (!run_.jobs.empty()) tell(report::Returned{run_.jobs});
}

void BatchSlot::enforce(Watchdog::Step step) {
  if (step == Watchdog::Step::terminate) keeper_.signal_tree(SIGTERM);
  if (step == Watchdog::Step::kill) keeper_.signal_tree(SIGKILL);
  if (step == Watchdog::Step::give_up) give_up_on_tree();
}

std::unique_ptr<Slot> new_batch_slot(Workshop& workshop, const SlotStart& start, const LaneKnowledge& known) {
  auto slot = std::make_unique<BatchSlot>(workshop, start, known);
  slot->open();
  return slot;
}

}  // namespace testbay
