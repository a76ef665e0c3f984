// The stages' state machine: each suite begins after those that it waits for, and runs between its set-up and
// its clean-up. Stage `whole_run` encloses the others.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "exec/hook_runner.hpp"
#include "run/controllers.hpp"
#include "run/listings.hpp"

namespace testbay {

class Stages {
 public:
  Stages(const SlotContext& context, const Lanes& lanes, const LaneControl::Holders& holders,
         LaneControl& control, const Listings& listings, Controllers& controllers, Tally& tally,
         Publisher& publisher)
      : context_(context),
        plan_(context.plan),
        lanes_(lanes),
        holders_(holders),
        control_(control),
        listings_(listings),
        controllers_(controllers),
        tally_(tally),
        publisher_(publisher),
        stages_(plan_.stages.size()) {}

  // Takes each stage a step further if it can. Returns whether anything came of it.
  bool advance();
  void tick(double now);
  bool are_done() const { return stages_[whole_run].phase == Phase::done; }
  // Ends set-ups early and hurries the controllers. `at_once` ends clean-ups too.
  void interrupt(bool at_once);

 private:
  enum class Phase { waiting, setting_up, opening, running, ending_sessions, cleaning_up, done };

  struct State {
    Phase phase = Phase::waiting;
    std::unique_ptr<HookRunner> hooks;
    std::unique_ptr<SideTask> opening;  // it looks for the suite's files, and asks its programs
    std::string obstacle;               // why the suites that need it cannot run; empty if they can
  };

  bool advance(std::size_t index);
  void begin(std::size_t index);
  void open(std::size_t index);
  bool finish_opening(std::size_t index);
  bool is_over(std::size_t index);
  void end_sessions(std::size_t index);
  void clean_up(std::size_t index);
  bool take_controller_news(std::size_t index);
  void take_ended_hooks(std::size_t index);

  const SlotContext& context_;
  const Plan& plan_;
  const Lanes& lanes_;
  LaneControl::Holders holders_;
  LaneControl& control_;
  const Listings& listings_;
  Controllers& controllers_;
  Tally& tally_;
  Publisher& publisher_;
  std::vector<State> stages_;
  bool is_interrupted_ = false;
};

}  // namespace testbay
