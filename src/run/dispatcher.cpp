#include "run/dispatcher.hpp"

#include <csignal>

#include "model/invariant.hpp"
#include "run/report_handler.hpp"
#include "run/stages.hpp"
#include "schedule/lane_needs.hpp"
#include "verdict/death.hpp"

namespace testbay {
namespace {

constexpr double tick = 0.025;
// Slurm signals a task's processes one by one. So once a test has died of SIGTERM, the task waits this long
// for its own turn. Otherwise it would start trials in vain, or end and blame its tests.
constexpr double time_for_slurm_to_signal = 5;

class Dispatcher {
 public:
  Dispatcher(const Plan& plan, Lanes& lanes, const std::filesystem::path& folder, History& history,
             CleanPasses& clean, PythonSpares& spares, Observer& observer)
      : plan_(plan),
        lanes_(lanes),
        folder_(folder),
        stored_history_(history),
        clean_(clean),
        spares_(spares),
        observer_(observer) {}
  Dispatcher(const Dispatcher&) = delete;
  Dispatcher& operator=(const Dispatcher&) = delete;
  // After an exception the slots go first, so that no test is still running when a clean-up command does.
  ~Dispatcher() { pool_.slots().clear(); }

  event::RunEnded run() {
    for (const std::string& note : plan_.notes) publisher_.note(note);
    for (advance(); !stages_.are_done(); advance()) wait();
    while (awaits_signal()) loop_.wait(tick);
    event::RunEnded end;
    const int status = tally_.conclude();
    sparer_.conclude();
    end.status = signal_ == 0 ? status : exit_status::signal_base + signal_;
    end.tools_checked = tally_.tools_checked();
    for (std::size_t stage = 0; stage < plan_.stages.size() && end.reason.empty(); ++stage)
      end.reason = control_.stopped(stage);
    if (end.reason.empty()) history_.learn_totals();
    end.seconds = publisher_.elapsed();
    return end;
  }

 private:
  // Waits for news, and enforces the time limits.
  void wait() {
    if (!observer_.flush() && signal_ == 0) interrupt(SIGPIPE, "standard output was closed");
    loop_.wait(tick);
    for (auto& [id, open] : pool_.slots()) open.slot->tick(now());
    stages_.tick(now());
    controllers_.tick(now());
  }

  // Goes round until every slot is busy or has been told to wait.
  void advance() {
    memory_.tick(now());
    for (bool moved = true; moved;) {
      handler_.take_reports();
      if (handler_.take_termination()) expect_signal();
      moved = listings_.advance();
      pool_.follow_closing();
      handler_.follow_devices();
      handler_.take_rulings(history_);
      control_.heed_failure_limits();
      release_jobs();
      moved = stages_.advance() || moved;
      for (auto& [id, open] : pool_.slots()) moved = direct(open) || moved;
      moved = start_slot() || moved;
    }
  }

  // Passes on the jobs whose turn has come, now that others have finished.
  void release_jobs() {
    for (bool any_refused = true; any_refused;) {
      for (const auto& [job, failed] : tally_.take_finished()) precedence_.finished(job, failed);
      const auto released = precedence_.take();
      if (!released.to_run.empty()) scheduler_.add(released.to_run);
      for (const auto& [job, reason] : released.refused) tally_.finish(job, Outcome::error, reason);
      any_refused = !released.refused.empty();
    }
  }

  bool direct(OpenSlot& open) {
    const Driver& driver = open.slot->driver();
    if (driver.is_closed() || open.slot->has_reports()) return true;
    return !driver.is_closing() && !listings_.keeps_slots_waiting(open.lane) && !awaits_signal() &&
           pool_.direct(open, tally_.failures());
  }

  bool start_slot() {
    const auto start = awaits_signal() ? std::nullopt : scheduler_.next_start(now());
    if (!start) return false;
    LaneKnowledge& known = control_.state(start->lane).known;
    // A suite of ranks has no controller, since its conftest may work only under its launcher.
    if (lanes_[start->lane].suite.framework == "pytest" && !known.listed && start->shape.ranks.count == 0)
      known.controller = controllers_.give(start->lane);
    pool_.start(*start, known);
    return true;
  }

  void follow_result(const Job& job, Result& result) {
    if (result.lane.tool == "guard") kernels_.complete(job.id, result);
    sparer_.add_result(job, result);
    controllers_.pass_on(job, result);
    if (was_terminated(result.outcome, result.message)) expect_signal();
  }

  void expect_signal() {
    if (!plan_.options.task_folder.empty()) awaits_signal_until_ = now() + time_for_slurm_to_signal;
  }

  bool awaits_signal() const { return signal_ == 0 && now() < awaits_signal_until_; }

  void interrupt(int signal, const std::string& reason) {
    signal_ = signal;
    publisher_.note(reason + "; ending the tests that are running");
    control_.stop_run(reason, true);
    stages_.interrupt(false);
  }

  // A second signal ends everything at once.
  void read_signals() {
    while (const auto signal = next_signal(signals_.fd())) {
      if (*signal == SIGINT && signal_ == 0 && terminal_.pass_on_interrupt()) continue;
      if (signal_ == 0) {
        interrupt(*signal, "interrupted by " + signal_name(*signal));
        continue;
      }
      for (auto& [id, open] : pool_.slots()) open.slot->kill();
      stages_.interrupt(true);
    }
  }

  const Plan& plan_;
  Lanes& lanes_;
  const std::filesystem::path& folder_;
  History& stored_history_;
  CleanPasses& clean_;
  PythonSpares& spares_;
  Observer& observer_;
  int signal_ = 0;
  double awaits_signal_until_ = 0;

  // Each part uses only those above it.
  EventLoop loop_;
  Source signals_{loop_, catch_signals({SIGINT, SIGTERM, SIGHUP, SIGQUIT}), [this] { read_signals(); }};
  HistoryAdvisor history_{plan_, lanes_, stored_history_};
  Sharder sharder_{plan_, lanes_, stored_history_};
  JobTable table_{plan_, lanes_, history_};
  Precedence precedence_{table_.jobs()};
  Scheduler scheduler_{table_.jobs(), capacity_of(plan_)};
  Judge judge_{table_.jobs(), plan_.options.confirm, plan_.most_slots};
  MemoryWatch memory_{plan_, scheduler_};
  SharedTerminal terminal_{[this](std::string_view output) { observer_.echo(output); },
                           [this](bool is_lent) { observer_.lend_terminal(is_lent); }};
  SlotContext context_{loop_, plan_, table_.jobs(), folder_, terminal_, spares_};
  Publisher publisher_{table_.jobs(), observer_};
  Sparer sparer_{plan_, lanes_, table_.jobs(), clean_};
  KernelIndex kernels_{publisher_};
  Controllers controllers_{context_, lanes_};
  Tally tally_{plan_, lanes_, folder_, table_, history_, publisher_, [this](const Job& job, Result& result) {
                 follow_result(job, result);
               }};
  SlotPool pool_{context_, lanes_, scheduler_, memory_, publisher_};
  LaneControl::Holders holders_{sharder_, precedence_, scheduler_, pool_, judge_};
  LaneControl control_{plan_, lanes_, holders_, history_, tally_, publisher_};
  Listings listings_{plan_, lanes_, table_, holders_, control_, history_, sparer_, tally_, publisher_};
  ReportHandler handler_{context_, lanes_,  holders_, control_, listings_,
                         memory_,  sparer_, kernels_, tally_,   publisher_};
  Stages stages_{context_, lanes_, holders_, control_, listings_, controllers_, tally_, publisher_};
};

}  // namespace

event::RunEnded dispatch(const Plan& plan, Lanes& lanes, const std::filesystem::path& folder,
                         History& history, CleanPasses& clean, PythonSpares& spares, Observer& observer) {
  const double started = now();
  try {
    return Dispatcher(plan, lanes, folder, history, clean, spares, observer).run();
  } catch (const BrokenInvariant& error) {
    event::RunEnded end;
    end.status = error.status();
    end.reason = error.what();
    end.seconds = now() - started;
    return end;
  }
}

}  // namespace testbay
