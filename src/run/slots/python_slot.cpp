// A slot whose workers are Python processes that take one test at a time.
#include <algorithm>
#include <csignal>
#include <deque>

#include "frameworks/python_worker.hpp"
#include "model/error.hpp"
#include "model/event.hpp"
#include "run/judging/out_of_memory.hpp"
#include "run/slots/slot.hpp"

namespace testbay {
namespace {

using Role = PythonWorker::Role;
using Cause = Watchdog::Cause;

class PythonSlot : public Slot {
 public:
  PythonSlot(Workshop& workshop, const SlotStart& start, const LaneKnowledge& known)
      : Slot(workshop, start, known), python_(workshop.loop, [this] { pump(); }) {
    begin_worker();
    start_tool(mode_ == ToolMode::traced, true);
    keeper_.run(under_tool(python_command(lane_.suite, python_settings(python_.socket_name()), environment_,
                                          keeper_.scratch())));
    arm_for_startup();
  }

  std::optional<Readiness> readiness() const override {
    using Worker = Readiness::Worker;
    if (closing() || (state_ != State::ready && state_ != State::vacant)) return std::nullopt;
    const Worker live = live_.tests == 0 ? Worker::clean : Worker::used;
    return Readiness{state_ == State::vacant ? Worker::none : live, live_.forked, can_fork()};
  }

  void run(const Order& order, std::size_t /*failures_allowed*/) override {
    purpose_ = order.purpose;
    order_ends_worker_ = order.ends_worker;
    queue_.assign(order.jobs.begin(), order.jobs.end());
    begin_test();
  }

  void end_worker() override {
    state_ = State::ending;
    arm_for_startup();
    python_.end();
  }

  void fork() override {
    begin_worker();
    live_ = {.forked = true};
    if (tool_) tool_->next_worker();
    state_ = State::starting;
    python_.fork();
  }

  void close(bool interrupt) override {
    if (state_ == State::vacant) dismiss();
    if (state_ == State::ready) end_worker();
    closing_ = true;
    if (!interrupt && state_ != State::starting) return;
    // SIGINT lets pytest tear its fixtures down, and lets an import release the locks that it holds.
    const auto worker = python_.pid_of(Role::worker);
    if (worker && state_ != State::ending) keeper_.signal_one(*worker, SIGINT);
    const bool has_started = worker || state_ != State::starting;
    watchdog_.stop(Cause::interrupt, Watchdog::Step::terminate,
                   now() + (has_started ? lane_.limits.grace : 0));
  }

  bool closing() const override { return closing_; }
  bool closed() const override { return state_ == State::closed; }

 private:
  enum class State {
    starting,      // importing and collecting
    ready,         // the worker awaits an order
    tearing_down,  // it has been given a test, but is still ending the fixtures of earlier ones
    testing,
    ending,     // it has been told to exit
    vacant,     // there is a template and no worker
    dismissed,  // there is neither; the tool has yet to close
    closed,
  };

  struct LiveWorker {
    bool forked = false;
    std::uint32_t tests = 0;
    bool retiring = false;
    bool wrecked = false;  // by a fault that has been reported, so that how it ends means nothing
  };

  struct Running {
    JobId job;
    Capture log;
    double since;
    ToolNews news;
    bool in_wider_fixture = false;
    bool context_was_alive = true;  // when that began
    bool fixture_killed_context = false;
  };

  bool can_fork() const {
    const bool tool_is_spent = tool_ && (tool_->gone_quiet() || tool_spent_);
    return known_.templates && !tool_is_spent && python_.pid_of(Role::fork_template);
  }

  void pump() override {
    if (closed()) return;
    const auto end = keeper_.poll();
    auto messages = python_.receive();
    read_output();
    for (auto& message : messages) {
      if (message.allocated) tell(report::Allocated{message.allocated->first, message.allocated->second});
      if (message.sent_at) excuse_wait(now() - from_machine_time(*message.sent_at));
      std::visit([&](auto& what) { handle(what, message.device_error); }, message.what);
    }
    if (end) tree_ended(*end);
  }

  // The host ends only when it has no child left. A stray can fork just out of reach as its worker ends. And
  // only the template tells of a forked worker's end, so without it nothing else would end the strays.
  void look() override {
    constexpr double time_for_template_to_go = 0.2;
    const auto host = python_.pid_of(Role::host);
    const bool is_orphaned = live_.forked && !python_.pid_of(Role::fork_template) && !python_.hears_worker();
    if (!host || closed() || (state_ != State::dismissed && !is_orphaned)) return;
    sweep_at_ = sweep_at_.value_or(now() + time_for_template_to_go);
    if (now() > sweep_at_) keeper_.signal_below(*host, SIGKILL, std::nullopt);
  }

  // The time for which a worker has awaited the runner's answer is not its test's.
  void excuse_wait(double seconds) {
    watchdog_.postpone(seconds);
    if (running_) running_->since = std::min(running_->since + seconds, now());
  }

  void read_output() {
    keeper_.read_output(
        [&](std::string_view bytes) { (running_ ? running_->log : worker_log_).write(bytes); });
  }

  ToolNews read_tool() {
    ToolNews news = tool_ ? tool_->read(true) : ToolNews{};
    if (news.findings.empty()) return news;
    live_.retiring = true;
    tool_spent_ = tool_spent_ || known_.tool_hides_repeats || outcome_of(news.findings) == Outcome::error;
    return news;
  }

  void report_outside(const std::string& where, const std::string& device_error) {
    auto news = read_tool();
    const bool already_wrecked = std::exchange(live_.wrecked, live_.wrecked || !device_error.empty());
    live_.retiring = live_.retiring || live_.wrecked;
    if (already_wrecked) return;
    if (!news.findings.empty()) {
      tell(report::Problem{where + ": " + summary_of(news.findings), std::move(news.findings), tool_log_});
    } else if (!device_error.empty()) {
      tell(report::Problem{where + ": the GPU failed with " + device_error, {}, worker_log_.name()});
    }
  }

  void handle(said::Ready& ready, const std::string& device_error) {
    if (state_ != State::starting) return;
    if (ready.tests) tell(report::Listed{*std::exchange(ready.tests, std::nullopt), ready});
    report_outside("while the tests were being imported", device_error);
    live_.retiring = false;  // the next worker would be no better
    state_ = State::ready;
    watchdog_.disarm();
    if (closing_) end_worker();
  }

  void begin_test() {
    const Job& job = workshop_.jobs[queue_.front()];
    queue_.pop_front();
    running_ = Running{job.id, new_test_log(job), now(), {}};
    state_ = State::testing;
    arm_for_test(job);
    tell(report::Began{job.id});
    python_.run(job.test.name.empty() ? job.test.id : job.test.name, order_ends_worker_ && queue_.empty(),
                worker(), live_.tests);
  }

  void handle(const said::Enter& enter, const std::string& device_error) {
    if (running_ && enter.before_test) {
      state_ = State::tearing_down;
      arm_for_startup();
    } else if (running_) {
      running_->news.add(read_tool());
      running_->in_wider_fixture = true;
      running_->context_was_alive = device_error.empty();
      live_.wrecked = live_.wrecked || !device_error.empty() || !running_->news.findings.empty();
    }
    python_.go_on();
  }

  void handle(const said::Leave& /*leave*/, const std::string& device_error) {
    report_outside("in a fixture wider than one test", device_error);
    if (running_ && std::exchange(running_->in_wider_fixture, false) && running_->context_was_alive) {
      running_->fixture_killed_context = running_->fixture_killed_context || !device_error.empty();
    }
    if (running_ && state_ == State::tearing_down) {
      if (live_.retiring) {
        withdraw_test();
        end_worker();
        return;
      }
      state_ = State::testing;
      running_->since = now();
      arm_for_test(workshop_.jobs[running_->job]);
    }
    python_.go_on();
  }

  void handle(said::Problem& problem, const std::string& /*device_error*/) {
    if (!live_.wrecked && !watchdog_.cause())
      tell(report::Problem{std::move(problem.message), {}, worker_log_.name()});
  }

  void handle(said::Stop& stop, const std::string& /*device_error*/) {
    if (watchdog_.cause()) return;  // it is the runner's own SIGINT
    live_.retiring = live_.wrecked = true;
    tell(std::move(stop));
  }

  void handle(said::Result& result, const std::string& device_error) {
    // A test can outlast the signal that was meant to end it. It is judged when its worker has gone.
    if (state_ != State::testing || watchdog_.cause()) {
      python_.end();
      return;
    }
    if (watchdog_.is_due(now())) {  // the runner was held up, and could not end it in time
      result = {Outcome::timeout, timeout_message(true)};
      live_.retiring = true;
    }
    if (running_ && !running_->fixture_killed_context)
      result = with_device_error(std::move(result), device_error);
    live_.retiring = live_.retiring || !device_error.empty() || is_out_of_memory(result.message);
    end_test(std::move(result), !device_error.empty());
    state_ = State::ready;
    watchdog_.disarm();
    if (!queue_.empty() && !live_.retiring && !closing_) {
      begin_test();
      return;
    }
    end_order();
    if (live_.retiring || closing_) end_worker();
  }

  void end_test(said::Result result, bool killed_context) {
    if (!running_) return;
    const Outcome outcome = result.outcome;
    Running test = *std::exchange(running_, std::nullopt);
    if (test.in_wider_fixture) report_outside("in a fixture wider than one test", "");
    test.news.add(read_tool());
    Attempt attempt = new_attempt(purpose_, live_.tests++);
    attempt.outcome = outcome;
    attempt.message = std::move(result.message);
    attempt.always_skips = result.always_skips;
    attempt.properties = std::move(result.properties);
    attempt.forked = live_.forked;
    attempt.killed_context = killed_context;
    attempt.seconds = now() - test.since;
    if (tool_) attempt.unchecked = tool_->take_unchecked();
    const bool quiet = tool_ && tool_->gone_quiet();
    const bool is_blind = tool_ && tool_->is_blind();
    // One that has print_limit_reached proves nothing when it closes, so then its tests run again.
    if (quiet && !is_blind && !tool_->is_flooded() && test.news.findings.empty() && !fails_run(outcome) &&
        outcome != Outcome::not_run) {
      attempt.outcome = Outcome::error;
      attempt.message = lane_.key.tool + " had reached its print limit, so the test was not checked";
    }
    any_test_blamed_ = any_test_blamed_ || !test.news.findings.empty();
    complete(attempt, std::move(test.news), test.log);
    // A failed capture leaves torch unable to go on. But its test may yet pass, so it excuses no later
    // trouble.
    live_.wrecked =
        live_.wrecked || killed_context || (!attempt.findings.empty() && !attempt.under.missed_pool);
    live_.retiring = live_.retiring || quiet || is_blind || attempt.under.missed_pool;
    if (tool_ && !fails_run(attempt.outcome) && outcome != Outcome::not_run)
      tell(report::Provisional{test.job});
    if (quiet && !attempt.findings.empty()) {
      uncounted_ = report::Tried{test.job, std::move(attempt)};  // the summary has the rest of its count
    } else {
      tell(report::Tried{test.job, std::move(attempt)});
    }
  }

  void withdraw_test() {
    if (!running_) return;
    queue_.push_front(running_->job);
    worker_log_.write(running_->log.recent());
    running_.reset();
    end_order();
  }

  void end_order() {
    if (uncounted_) return;
    if (!queue_.empty()) tell(report::Returned{{queue_.begin(), queue_.end()}});
    queue_.clear();
    tell(report::OrderDone{});
  }

  void handle(const said::Exited& exited, const std::string& /*device_error*/) {
    const auto host = python_.pid_of(Role::host);
    if (host) keeper_.kill_below(*host, python_.pid_of(Role::fork_template));
    read_output();
    worker_ended("the worker " + exited.end.describe(), exited.end);
    if (can_fork() && !closing_) {
      state_ = State::vacant;
      watchdog_.reset();
    } else {
      dismiss();
    }
  }

  void worker_ended(std::string how, const ProcessEnd& end, Outcome in_test = Outcome::crashed) {
    const auto cause = watchdog_.cause();
    if (cause == Cause::timeout)
      how = (state_ == State::testing ? "" : "the worker ") + timeout_message(state_ == State::testing);
    if (state_ == State::testing) {
      if (!cause && end.how == ProcessEnd::How::exited) how = "exited early: " + how + " during the test";
      if (cause == Cause::interrupt) how = was_running_message;
      const Outcome stopped = cause == Cause::timeout ? Outcome::timeout : Outcome::not_run;
      end_test({cause ? stopped : in_test, std::move(how)}, false);
      end_order();
    } else if (cause == Cause::interrupt) {
      withdraw_test();
    } else if (state_ == State::starting && live_.forked) {
      tell(report::ForkFailed{});
      closing_ = true;
    } else if (state_ == State::starting) {
      const int status = end.exited_with(python_usage_status) ? exit_status::usage : exit_status::setup;
      tell(report::StartFailed{status, with_output(how), worker_log_.name()});
      closing_ = true;
    } else {
      ended_outside_tests(how, end);
    }
    worker_log_.finish();
  }

  void ended_outside_tests(const std::string& how, const ProcessEnd& end) {
    const bool as_told = state_ == State::ending && end.exited_with(0) && !watchdog_.cause();
    const bool in_teardown = state_ == State::tearing_down;
    withdraw_test();
    report_outside("after the last test", "");
    // A worker that has run nothing can fail a check on what the session did; that says nothing of the tests.
    if (as_told || live_.wrecked || (state_ == State::ending && live_.tests == 0)) return;
    const auto* when =
        in_teardown ? " in the teardown of a fixture wider than one test" : " after its tests had ended";
    tell(report::Problem{with_output(how + when), {}, worker_log_.name()});
  }

  void dismiss() {
    state_ = State::dismissed;
    closing_ = true;
    const bool hurry = watchdog_.cause() == Cause::interrupt;
    watchdog_.reset();
    arm_for_startup();
    if (hurry) watchdog_.stop(Cause::interrupt, Watchdog::Step::kill, now() + lane_.limits.grace);
    python_.dismiss_template();
  }

  void tree_ended(const ProcessEnd& end) {
    const bool explained =
        state_ == State::testing || state_ == State::starting || watchdog_.cause() == Cause::interrupt;
    if (state_ != State::dismissed && state_ != State::vacant) {
      const bool by_tool = tool_ && lane_.tool->traits().is_parent;
      // The status is not the worker's, which its host would have told.
      worker_ended((by_tool ? lane_.key.tool : lane_.python) + " " + end.describe(),
                   {ProcessEnd::How::lost, 0}, by_tool ? Outcome::error : Outcome::crashed);
    }
    if (tool_) {
      report_outside("after the last test", "");
      const Closing closing = tool_->closing(end);
      if (uncounted_) {
        uncounted_->attempt.findings.back().count += closing.unprinted;
        tell(*std::exchange(uncounted_, std::nullopt));
        end_order();
      }
      tell_tool_closed(closing, explained || any_test_blamed_);
    }
    worker_log_.finish();
    closing_ = true;
    state_ = State::closed;
  }

  void enforce(Watchdog::Step step) override {
    const auto worker = python_.pid_of(Role::worker);
    const auto host = python_.pid_of(Role::host);
    if (step == Watchdog::Step::expire) {
      if (worker) keeper_.signal_one(*worker, python_stack_signal());
    } else if (step == Watchdog::Step::give_up) {
      give_up_on_tree();
    } else if (const int signal = step == Watchdog::Step::kill ? SIGKILL : SIGTERM; worker && host) {
      // The tool and the template are spared, so that the earlier passes stand and the next worker is quick.
      keeper_.signal_below(*host, signal, python_.pid_of(Role::fork_template));
    } else {
      keeper_.signal_tree(signal);
    }
  }

  PythonWorker python_;
  State state_ = State::starting;
  LiveWorker live_;
  Purpose purpose_ = Purpose::ordinary;
  std::deque<JobId> queue_;
  std::optional<Running> running_;
  std::optional<report::Tried> uncounted_;
  std::optional<double> sweep_at_;
  bool order_ends_worker_ = false;
  bool closing_ = false;
  bool tool_spent_ = false;
  bool any_test_blamed_ = false;
};

}  // namespace

std::unique_ptr<Slot> new_python_slot(Workshop& workshop, const SlotStart& start,
                                      const LaneKnowledge& known) {
  return std::make_unique<PythonSlot>(workshop, start, known);
}

}  // namespace testbay
