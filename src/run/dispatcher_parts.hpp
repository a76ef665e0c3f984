// The dispatcher's state, for the three files that have its parts.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <set>

#include "os/background.hpp"
#include "run/chores.hpp"
#include "run/dispatcher.hpp"
#include "run/divider.hpp"
#include "run/judging/judge.hpp"
#include "run/pytest_controller.hpp"
#include "run/results/tally.hpp"
#include "run/scheduling/memory_watch.hpp"
#include "run/scheduling/precedence.hpp"
#include "run/slots/slot.hpp"
#include "run/timeline.hpp"

namespace testbay {

class Dispatcher {
 public:
  Dispatcher(Plan& plan, const std::filesystem::path& folder, History& history, Observer& observer);

  event::RunEnded run();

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
    SlotTimeline timeline;
    std::map<JobId, double> began_at;  // of the present order's jobs that have no attempt yet
    // Attempts without a failure, which count only once the tool has closed in good order.
    std::vector<report::Tried> provisional;
    bool trial_passed = false;
  };

  struct LaneState {
    LaneKnowledge known;
    PytestController* controller = nullptr;  // its stage's, until that has ended
    bool needs_controller = false;           // at the end, although its ranks have had none
    std::vector<std::string> seed_args;
    std::size_t fingerprint = 0;
    unsigned failed_starts = 0;
    std::optional<std::string> abandoned;  // why none of its jobs can run
  };

  struct StageState {
    enum class Phase { waiting, setting_up, opening, running, ending_sessions, cleaning_up, done };
    Phase phase = Phase::waiting;
    std::vector<LaneId> lanes;
    std::unique_ptr<ChoreRunner> hooks;
    std::unique_ptr<SideTask> opening;         // it looks for the suite's files, and asks its programs
    std::vector<std::unique_ptr<Slot>> hosts;  // closed, but with servers that its fixtures have started
    std::vector<std::unique_ptr<PytestController>> controllers;
    std::string obstacle;      // why the suites that need it cannot run; empty if they can
    std::size_t max_fail = 0;  // from its framework's arguments
    std::string stopped;       // why it ended early
  };

  // dispatcher.cpp: the loop, and what is done about each decision.
  void open_lane();
  void publish(Event event);
  void attend();
  void attend_during(const std::function<void()>& slow);
  void advance();
  void remove_closed_slots();
  void take_reports(SlotEntry& entry);
  bool direct(SlotEntry& entry);
  bool awaits_other_listings(LaneId lane) const;
  bool start_slot();
  void mark(SlotEntry& entry, Activity activity);
  void close(SlotEntry& entry, bool interrupt);
  void requeue(LaneId lane, std::vector<JobId> jobs, bool together);
  void apply(Rulings rulings);
  void retire_device(std::size_t device);
  void refuse(const Stranded& stranded);
  void abandon(LaneId lane, int status, const std::string& message, const std::string& log);
  void give_up(LaneId lane, const std::vector<JobId>& jobs);
  std::vector<JobId> end_lane(LaneId lane, bool interrupt);
  void heed_max_fail();
  void stop_stage(std::size_t stage, const std::string& reason);
  void interrupt(int signal, const std::string& reason);
  void read_signals();
  void release_jobs();
  std::size_t failures_allowed(const SlotEntry& entry) const;

  // dispatcher_reports.cpp: what the slots report.
  void add_lanes(LaneId like, const std::set<std::string>& tools);
  void find_launcher(LaneId lane, std::vector<JobId>& jobs);
  void take_listings();
  void tell_command(JobId job, const std::vector<JobId>& earlier);
  bool has_other_slot(const SlotEntry& entry) const;
  void note(LaneId lane, const std::string& text);
  void handle(SlotEntry& entry, report::Listed& listed);
  void handle(const SlotEntry& entry, const report::StartFailed& failure);
  void handle(const SlotEntry& entry, const report::ForkFailed& failure);
  void handle(const SlotEntry& entry, const report::Allocated& bytes);
  void handle(const SlotEntry& entry, const report::Stuck& stuck);
  void handle(SlotEntry& entry, const report::Began& began);
  void handle(const SlotEntry& entry, const report::Provisional& passed);
  void handle(SlotEntry& entry, report::Tried& tried);
  void handle(const SlotEntry& entry, report::Returned& returned);
  void handle(const SlotEntry& entry, const report::OrderDone& done);
  void handle(const SlotEntry& entry, report::Problem& problem);
  void handle(const SlotEntry& entry, const said::Stop& stop);
  void stop_session(LaneId lane, const said::Stop& stop, const std::string& log);
  void handle(const SlotEntry& entry, report::Unclaimed& found);
  void handle(SlotEntry& entry, const report::ToolClosed& closed);
  void stop_forking(LaneId lane);
  bool meets_expectation(report::Tried& tried);

  // dispatcher_stages.cpp: when each suite begins and ends.
  bool advance_stage(std::size_t stage);
  void begin_stage(std::size_t stage);
  void open_stage(std::size_t stage);
  bool finish_opening(std::size_t stage);
  bool is_over(std::size_t stage);
  void end_stage(std::size_t stage);
  void clean_up(std::size_t stage);
  void give_controller(LaneId lane);
  bool take_controller_news(std::size_t stage);
  void take_chores(std::size_t stage);
  LaneId own_lane(std::size_t stage);
  void open_new_lanes();
  void pass_on_notes();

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
  Divider divider_;
  Tally tally_;
  Precedence precedence_;
  std::deque<LaneState> lanes_;
  std::vector<StageState> stages_;
  std::set<std::size_t> retired_;
  std::set<JobId> unproven_once_;
  std::vector<bool> has_command_;  // by number
  std::set<std::string> notes_;
  double awaits_signal_until_ = 0;
  event::RunEnded end_;
  std::map<SlotId, SlotEntry> slots_;  // last, so that its processes go before anything that they refer to
};

}  // namespace testbay
