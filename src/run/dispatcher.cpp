#include "run/dispatcher.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <map>

#include "model/error.hpp"
#include "run/judge.hpp"
#include "run/lane_needs.hpp"
#include "run/memory_watch.hpp"
#include "run/out_of_memory.hpp"
#include "run/slot.hpp"
#include "run/tally.hpp"
#include "text/strings.hpp"
#include "text/units.hpp"

namespace testbay {
namespace {

constexpr double tick = 0.025;
constexpr unsigned most_failed_starts = 3;

// The same for the same ids in any order.
std::size_t fingerprint(const std::vector<Test>& tests) {
  std::size_t sum = 0;
  for (const auto& test : tests) sum += std::hash<std::string>()(test.id);
  return sum;
}

class Dispatcher {
 public:
  Dispatcher(Plan& plan, const std::filesystem::path& folder, History& history, Observer& observer)
      : plan_(plan),
        observer_(observer),
        signals_(loop_, catch_signals({SIGINT, SIGTERM, SIGHUP, SIGQUIT}), [this] { read_signals(); }),
        workshop_{loop_, plan, jobs_, folder},
        scheduler_(jobs_, capacity_of(plan)),
        memory_(plan, scheduler_),
        judge_(jobs_, plan.most_slots()),
        experience_(plan, history),
        tally_(plan, folder, jobs_, experience_,
               [this](Event event) { observer_.observe(std::move(event)); }),
        max_fail_(plan.options.max_fail) {
    while (lanes_.size() < plan.lanes.size()) open_lane();
  }

  event::RunEnded run() {
    for (advance(); !slots_.empty() || scheduler_.has_work(); advance()) {
      if (!observer_.flush() && end_.status == 0) interrupt(SIGPIPE, "standard output was closed");
      loop_.wait(tick);
      // After the wait, so that a runner that was itself held up first hears of the tests that have ended.
      for (auto& [id, entry] : slots_) entry.slot->tick(now());
    }
    judge_.conclude();
    apply(judge_.take_rulings());
    const int status = tally_.conclude();
    if (end_.reason.empty()) experience_.learn_totals();
    if (end_.status == 0) end_.status = status;
    end_.seconds = now() - started_;
    return end_;
  }

 private:
  struct SlotEntry {
    SlotId id = 0;
    LaneId lane = 0;
    std::vector<std::size_t> devices;
    std::unique_ptr<Slot> slot;
    bool device_lost = false;
    bool has_worked = false;  // since its devices were last looked at
    Order order;
    double ordered_at = 0;
    // Attempts without a failure, which count only once the tool has closed in good order.
    std::vector<report::Tried> provisional;
    bool trial_passed = false;
  };

  struct LaneState {
    LaneKnowledge known;
    std::size_t fingerprint = 0;
    unsigned failed_starts = 0;
    std::optional<std::string> abandoned;  // why none of its jobs can run
  };

  void open_lane() {
    const auto id = static_cast<LaneId>(lanes_.size());
    lanes_.emplace_back().known.templates = !plan_.options.no_fork;
    scheduler_.add_lane(needs_of(plan_, plan_.lanes[id], experience_.recall_total(id)));
  }

  // For the tests whose mark or override names a tool that their suite does not.
  void add_lanes(LaneId like, const std::set<std::string>& tools) {
    for (const auto& tool : end_.reason.empty() ? tools : std::set<std::string>{}) {
      const Lane& model = plan_.lanes[like];
      const auto exists = [&](const Lane& lane) {
        return lane.key == LaneKey{model.key.suite, model.key.target, tool} &&
               lane.suite.paths == model.suite.paths;
      };
      if (std::ranges::any_of(plan_.lanes, exists)) continue;
      try {
        add_lane_under(plan_, model, tool);
      } catch (const Error& error) {
        tally_.fail_setup(like, error.status(), error.what(), "");
        continue;
      }
      observer_.observe(event::LaneAdded{plan_.lanes.back().key});
      open_lane();
    }
  }

  // Goes round until every slot is busy or has been told to wait.
  void advance() {
    memory_.tick(now());
    for (bool moved = true; moved;) {
      for (auto& [id, entry] : slots_) take_reports(entry);
      std::erase_if(slots_, [&](const auto& pair) {
        const bool done = pair.second.slot->closed() && !pair.second.slot->has_reports();
        if (done) {
          scheduler_.closed(pair.first);
          memory_.remove(pair.first);
        }
        return done;
      });
      for (const auto device : memory_.take_lost()) retire_device(device);
      refuse(scheduler_.take_stranded(now()));
      apply(judge_.take_rulings());
      heed_max_fail();
      moved = false;
      for (auto& [id, entry] : slots_) moved = direct(entry) || moved;
      moved = start_slot() || moved;
    }
  }

  void take_reports(SlotEntry& entry) {
    for (auto& report : entry.slot->take_reports())
      std::visit([&](auto& what) { handle(entry, what); }, report);
    if (entry.slot->closing()) scheduler_.closing(entry.id);
  }

  // Returns whether anything came of it.
  bool direct(SlotEntry& entry) {
    Slot& slot = *entry.slot;
    if (slot.closed() || slot.has_reports()) return true;
    if (slot.closing()) return false;
    const auto readiness = slot.readiness();
    if (!readiness && !scheduler_.is_needless(entry.id)) return false;
    const bool has_no_worker =
        readiness && (readiness->worker == Readiness::Worker::none || plan_.lanes[entry.lane].framework);
    if (has_no_worker && std::exchange(entry.has_worked, false)) {
      scheduler_.worker_gone(entry.id);
      if (!memory_.check(entry.id, now())) return true;
    }

    Decision decision = readiness ? scheduler_.next(entry.id, *readiness, now()) : Move::close;
    if (auto* order = std::get_if<Order>(&decision)) {
      entry.order = std::move(*order);
      entry.ordered_at = now();
      entry.has_worked = true;
      const bool limited = max_fail_ > 0 && entry.order.trial == 0;
      slot.run(entry.order,
               limited ? max_fail_ - std::min<std::size_t>(max_fail_ - 1, tally_.failures()) : 0);
      return true;
    }
    switch (std::get<Move>(decision)) {
      case Move::wait: return false;
      case Move::end_worker: slot.end_worker(); break;
      case Move::fork: slot.fork(); break;
      case Move::close: close(entry, false); break;
    }
    return true;
  }

  bool start_slot() {
    const auto start = scheduler_.next_start(now());
    if (!start) return false;
    const auto make = plan_.lanes[start->lane].framework ? new_batch_slot : new_python_slot;
    auto slot = make(workshop_, *start, lanes_[start->lane].known);
    SlotEntry& entry = slots_[start->slot];
    entry.id = start->slot;
    entry.lane = start->lane;
    entry.devices = start->devices;
    entry.slot = std::move(slot);
    memory_.add(entry.id, entry.slot->keeper(), entry.devices);
    return true;
  }

  void close(SlotEntry& entry, bool interrupt) {
    if (!entry.slot->closed()) entry.slot->close(interrupt);
    scheduler_.closing(entry.id);
  }

  bool has_other_slot(const SlotEntry& entry) const {
    return std::ranges::any_of(slots_, [&](const auto& other) {
      return other.first != entry.id && other.second.lane == entry.lane && !other.second.slot->closing();
    });
  }

  void note(LaneId lane, const std::string& text) {
    if (notes_.insert(plan_.lanes[lane].key.suite + text).second) {
      observer_.observe(event::Note{plan_.lanes[lane].key.suite + ": " + text});
    }
  }

  void handle(SlotEntry& entry, report::Listed& listed) {
    LaneState& lane = lanes_[entry.lane];
    if (!std::exchange(lane.known.listed, true)) {
      lane.fingerprint = fingerprint(listed.tests);
      if (max_fail_ == 0) max_fail_ = listed.max_fail;
      scheduler_.listed(entry.lane);
      const auto added = tally_.add_tests(entry.lane, std::move(listed.tests));
      scheduler_.add(added.to_run);
      add_lanes(entry.lane, added.tools);
    } else if (fingerprint(listed.tests) != lane.fingerprint) {
      note(entry.lane,
           "the ids of its tests differ between processes, so it keeps to the worker that listed them");
      scheduler_.keep_to_present_slots(entry.lane);
      if (has_other_slot(entry)) close(entry, false);
    }
  }

  void handle(const SlotEntry& entry, const report::StartFailed& failure) {
    LaneState& lane = lanes_[entry.lane];
    if (!memory_.check(entry.id, now())) return;
    if (!lane.known.listed && !has_other_slot(entry)) {
      abandon(entry.lane, failure.status, "cannot list the tests: " + failure.message, failure.log);
    } else if (!has_other_slot(entry) && ++lane.failed_starts >= most_failed_starts) {
      abandon(entry.lane, exit_status::setup, "cannot start a worker: " + failure.message, failure.log);
    } else {
      if (lane.known.listed)
        note(entry.lane, "a further worker could not start, so fewer are used: " +
                             std::string(cut(failure.message, "\n").first));
      scheduler_.keep_to_present_slots(entry.lane);
    }
  }

  void handle(const SlotEntry& entry, const report::ForkFailed& /*failure*/) { stop_forking(entry.lane); }

  void handle(const SlotEntry& entry, const report::Allocated& bytes) {
    memory_.told(entry.id, bytes.held, bytes.peak);
  }

  void handle(const SlotEntry& entry, const report::Stuck& /*stuck*/) { memory_.give_up_on(entry.id); }

  void handle(const SlotEntry& entry, const report::Began& began) {
    scheduler_.job_began(entry.id, now());
    if (judge_.awaits(began.job, entry.order))
      observer_.observe(event::Started{began.job, entry.id, now() - started_});
  }

  void handle(const SlotEntry& entry, const report::Provisional& passed) {
    if (judge_.awaits(passed.job, entry.order)) observer_.observe(event::Provisional{passed.job});
  }

  void handle(SlotEntry& entry, report::Tried& tried) {
    Attempt& attempt = tried.attempt;
    // A failure on a device that has since stopped answering says nothing of the test. But if it is the test
    // that will not die, it stands.
    const bool was_cut_short = attempt.outcome == Outcome::not_run && entry.device_lost;
    if (was_cut_short || (fails_run(attempt.outcome) && attempt.outcome != Outcome::timeout &&
                          !memory_.check(entry.id, now()))) {
      if (entry.order.trial == 0) requeue(entry.lane, {tried.job}, false);
      return;
    }
    attempt.gpu_memory = memory_.take_peak(entry.id);
    attempt.crowded_out = ran_out_of_memory(attempt, workshop_.folder) && scheduler_.was_crowded(entry.id);
    judge_.ran(tried.job, attempt);
    const bool under_tool = plan_.lanes[entry.lane].tool != nullptr;
    if (!judge_.awaits(tried.job, entry.order) || tally_.is_finished(tried.job)) {
      tally_.keep_unclaimed(entry.lane, std::move(attempt.findings), attempt.log);
    } else if (attempt.outcome == Outcome::not_run) {
      if (!judge_.has_case(tried.job))
        tally_.finish(tried.job, attempt.outcome, attempt.message, attempt.log);
    } else if (under_tool && !fails_run(attempt.outcome) && !judge_.has_case(tried.job)) {
      entry.provisional.push_back(std::move(tried));
    } else {
      entry.trial_passed = entry.trial_passed || !fails_run(attempt.outcome);
      const bool is_first_failure = fails_run(attempt.outcome) && !judge_.has_case(tried.job);
      const Attempt copy = is_first_failure ? attempt : Attempt{};
      judge_.attempted(tried.job, std::move(attempt));
      if (is_first_failure && judge_.has_case(tried.job))
        observer_.observe(event::Suspected{tried.job, copy});
    }
  }

  void handle(const SlotEntry& entry, report::Returned& returned) {
    if (entry.order.trial == 0) requeue(entry.lane, std::move(returned.jobs), returned.together);
  }

  void handle(const SlotEntry& entry, const report::OrderDone& /*done*/) {
    scheduler_.order_done(entry.id, now());
    if (entry.order.trial != 0) judge_.trial_ended(entry.order, now() - entry.ordered_at);
  }

  void handle(const SlotEntry& entry, report::Problem& problem) {
    if (problem.findings.empty() && !memory_.check(entry.id, now())) return;
    for (const auto& finding : problem.findings)
      lanes_[entry.lane].known.outside_findings.insert(finding.key());
    tally_.blame_suite(entry.lane, problem.message, std::move(problem.findings), problem.log);
  }

  void handle(const SlotEntry& entry, report::Unclaimed& found) {
    tally_.keep_unclaimed(entry.lane, std::move(found.findings), found.log);
  }

  void handle(SlotEntry& entry, const report::ToolClosed& closed) {
    using State = Closing::State;
    const Closing& closing = closed.closing;
    auto provisional = std::exchange(entry.provisional, {});
    const bool trial_passed = std::exchange(entry.trial_passed, false);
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
      if (closed.explained || unproven_once_.insert(job).second) {
        again.push_back(job);
      } else {
        tally_.finish(job, Outcome::error, "not proven clean in two attempts: " + closing.reason, closed.log);
      }
    }
    if (!closed.explained && !again.empty()) note(entry.lane, closing.reason + ", so its tests run again");
    requeue(entry.lane, std::move(again), false);
  }

  void requeue(LaneId lane, std::vector<JobId> jobs, bool together) {
    for (const JobId job : jobs) observer_.observe(event::Withdrawn{job});
    if (lanes_[lane].abandoned) {
      give_up(lane, jobs);
    } else if (together) {
      scheduler_.add(Order{Purpose::ordinary, Purpose::alone, std::move(jobs)});
    } else {
      std::ranges::sort(jobs);
      scheduler_.add(jobs);
    }
  }

  void apply(Rulings rulings) {
    for (auto& [job, result] : rulings.settled) tally_.finish(job, std::move(result));
    for (auto& trial : rulings.trials) scheduler_.add(std::move(trial));
    std::map<LaneId, std::vector<JobId>> again;
    for (const JobId job : rulings.again) again[jobs_[job].lane].push_back(job);
    for (auto& [lane, jobs] : again) requeue(lane, std::move(jobs), false);
    for (const auto& [id, entry] : slots_) {
      if (std::ranges::count(rulings.spoiled, entry.slot->worker()) > 0) scheduler_.retire_worker(id);
    }
    for (const auto& [job, lesson] : rulings.lessons) {
      if (lesson == Lesson::file_needs_order) experience_.learn_order(jobs_[job]);
      if (lesson == Lesson::forks_unsafe) stop_forking(jobs_[job].lane);
    }
  }

  void retire_device(std::size_t device) {
    const auto what = describe(plan_.devices()[device]) + " has stopped answering";
    observer_.observe(event::Note{what + ", so it is no longer used"});
    scheduler_.retire_device(device);
    retired_.insert(device);
    for (auto& [id, entry] : slots_) {
      if (std::ranges::count(entry.devices, device) == 0) continue;
      entry.device_lost = true;
      close(entry, true);
    }
    for (LaneId id = 0; id < lanes_.size(); ++id) {
      const Shape usual = Selector(plan_, plan_.lanes[id]).listing_shape();
      const auto left =
          std::ranges::count_if(usual.devices, [&](std::size_t other) { return !retired_.contains(other); });
      if (usual.anchor == device || std::cmp_less(left, usual.gpus))
        abandon(id, exit_status::setup, what + ", and no other can take its place", "");
    }
  }

  void refuse(const Stranded& stranded) {
    for (const Order& trial : stranded.trials) judge_.trial_ended(trial, 0);
    for (const JobId id : stranded.jobs) {
      const Job& job = jobs_[id];
      const bool for_memory = std::ranges::none_of(
          job.shape->devices, [&](std::size_t device) { return retired_.contains(device); });
      if (judge_.has_case(id)) continue;
      tally_.finish(id, Outcome::error,
                    for_memory ? "never started: it needs " + format_size(job.demand.declared) +
                                     " of GPU memory, and other programs leave less than that"
                               : "never started: too few of the GPUs that it can use still answer");
    }
  }

  void stop_forking(LaneId lane) {
    lanes_[lane].known.templates = false;
    note(lane,
         "its tests do not work in a forked worker, so workers are started afresh; --no-fork skips finding "
         "that out");
  }

  void abandon(LaneId lane, int status, const std::string& message, const std::string& log) {
    if (lanes_[lane].abandoned) return;
    lanes_[lane].abandoned = "never started: " + std::string(cut(message, "\n").first);
    tally_.fail_setup(lane, status, message, log);
    give_up(lane, end_lane(lane, false));
  }

  void give_up(LaneId lane, const std::vector<JobId>& jobs) {
    for (const JobId job : jobs) {
      if (!judge_.has_case(job)) tally_.finish(job, Outcome::error, lanes_[lane].abandoned.value_or(""));
    }
  }

  // Returns the jobs that had yet to be handed out.
  std::vector<JobId> end_lane(LaneId lane, bool interrupt) {
    for (auto& [id, entry] : slots_) {
      if (entry.lane == lane) close(entry, interrupt);
    }
    judge_.refuse_trials(lane);
    return scheduler_.drop(lane);
  }

  // While enough suspects could reach the limit, their trials come before all other work.
  void heed_max_fail() {
    if (max_fail_ == 0 || !end_.reason.empty() || plan_.list_only) return;
    scheduler_.hold(tally_.failures() + judge_.suspects() >= max_fail_);
    if (tally_.failures() < max_fail_) return;
    end_.reason = "stopped after " + plural(tally_.failures(), "failure") + " (--max-fail)";
    for (LaneId lane = 0; lane < lanes_.size(); ++lane) end_lane(lane, false);
  }

  void interrupt(int signal, const std::string& reason) {
    end_.status = exit_status::signal_base + signal;
    end_.reason = reason;
    observer_.observe(event::Note{reason + "; ending the tests that are running"});
    for (LaneId lane = 0; lane < lanes_.size(); ++lane) end_lane(lane, true);
  }

  void read_signals() {
    while (const auto signal = next_signal(signals_.fd())) {
      if (end_.status == 0) {
        interrupt(*signal, "interrupted by " + signal_name(*signal));
      } else {
        for (auto& [id, entry] : slots_) entry.slot->kill();
      }
    }
  }

  Plan& plan_;
  Observer& observer_;
  double started_ = now();
  EventLoop loop_;
  Source signals_;
  Jobs jobs_;
  Workshop workshop_;
  Scheduler scheduler_;
  MemoryWatch memory_;
  Judge judge_;
  Experience experience_;
  Tally tally_;
  std::deque<LaneState> lanes_;
  std::set<std::size_t> retired_;
  std::size_t max_fail_;
  std::set<JobId> unproven_once_;
  std::set<std::string> notes_;
  event::RunEnded end_;
  std::map<SlotId, SlotEntry> slots_;  // last, so that its processes go before anything that they refer to
};

}  // namespace

event::RunEnded dispatch(Plan& plan, const std::filesystem::path& folder, History& history,
                         Observer& observer) {
  return Dispatcher(plan, folder, history, observer).run();
}

}  // namespace testbay
