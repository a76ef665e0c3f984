#include "run/stages.hpp"

#include <algorithm>

#include "model/error.hpp"
#include "os/files.hpp"
#include "os/glob.hpp"
#include "text/strings.hpp"

namespace testbay {
namespace {

// A set-up command's output is shown if it is no more than a remark. It is in the log either way.
constexpr std::size_t most_lines_shown = 4;

}  // namespace

bool Stages::advance() {
  bool moved = false;
  for (std::size_t index = 0; index < stages_.size(); ++index) moved = advance(index) || moved;
  return moved;
}

void Stages::tick(double now) {
  for (const State& stage : stages_) {
    if (stage.hooks) stage.hooks->tick(now);
  }
}

void Stages::interrupt(bool at_once) {
  is_interrupted_ = true;
  for (std::size_t index = 0; index < stages_.size(); ++index) {
    if (stages_[index].hooks) stages_[index].hooks->interrupt(at_once);
    // The others' controllers are hurried once their workers have ended.
    if (at_once || stages_[index].phase == Phase::ending_sessions) controllers_.interrupt(index, at_once);
  }
}

bool Stages::advance(std::size_t index) {
  State& stage = stages_[index];
  const auto is_done = [&](std::size_t other) { return stages_[other].phase == Phase::done; };
  if (take_controller_news(index)) return true;
  if (stage.hooks) take_ended_hooks(index);
  if (stage.hooks && stage.hooks->is_busy()) return false;
  switch (stage.phase) {
    case Phase::waiting:
      if (index != whole_run && stages_[whole_run].phase != Phase::running) return false;
      if (!plan_.list_only && !std::ranges::all_of(plan_.stages[index].after, is_done)) return false;
      begin(index);
      return true;
    case Phase::setting_up: open(index); return true;
    case Phase::opening: return finish_opening(index);
    case Phase::running:
      if (!is_over(index)) return holders_.judge.has_rulings();
      end_sessions(index);
      return true;
    case Phase::ending_sessions:
      if (!controllers_.have_ended(index)) return false;
      clean_up(index);
      return true;
    case Phase::cleaning_up:
      stage.hooks.reset();
      holders_.pool.end_strays(index);
      if (tally_.blocks(index)) stage.obstacle = plan_.stages[index].name() + " failed";
      if (index != whole_run && !is_interrupted_)
        publisher_.publish(event::SuiteEnded{plan_.stages[index].name()});
      stage.phase = Phase::done;
      return true;
    case Phase::done: break;
  }
  return false;
}

void Stages::begin(std::size_t index) {
  State& state = stages_[index];
  const Stage& stage = plan_.stages[index];
  state.phase = Phase::done;
  state.obstacle = stages_[whole_run].obstacle;
  for (const auto need : stage.needs) {
    if (!plan_.list_only && state.obstacle.empty()) state.obstacle = stages_[need].obstacle;
  }
  if (const auto reason = reason_to_leave_out(plan_, stage); !reason.empty()) {
    if (plan_.list_only || reason != not_asked_for) publisher_.publish(event::LeftOut{stage.name(), reason});
    return;
  }
  if (!stage.has_lanes && !control_.run_stopped().empty()) return;
  if (!state.obstacle.empty())
    return tally_.block(control_.own_lane(index), "not run, since " + state.obstacle);
  state.phase = Phase::setting_up;
  if (plan_.list_only) {
    if (index == whole_run) return;
    for (const auto& pattern : stage.config.scope.exclude) {
      publisher_.publish(event::LeftOut{
          stage.name(), "it excludes " + display_path(without_escapes(pattern), plan_.base())});
    }
    return;
  }
  for (const auto need : stage.needs) {
    if (plan_.stages[need].left_out != not_asked_for) continue;
    publisher_.note(stage.name() + " runs without " + plan_.stages[need].name() +
                    ", which it needs, but which was not asked for");
  }
  if (!stage.config.description.empty()) publisher_.note(stage.name() + ": " + stage.config.description);
  if (stage.config.hooks.setup.empty() && stage.config.hooks.cleanup.empty()) return;
  state.hooks = std::make_unique<HookRunner>(context_.loop, plan_, index, context_.folder);
  state.hooks->set_up();
}

void Stages::open(std::size_t index) {
  State& state = stages_[index];
  const bool setup_failed = tally_.failures_in(index) > 0;
  state.phase = Phase::running;
  if (index == whole_run && setup_failed) state.obstacle = "the set-up failed";
  if (plan_.stages[index].has_lanes || setup_failed || !control_.run_stopped().empty()) return;
  state.phase = Phase::opening;
  state.opening = std::make_unique<SideTask>([this, index] {
    Names notes;
    Lanes lanes = plan_late_stage(plan_, index, lanes_, notes);
    for (std::string& note : notes) publisher_.note(std::move(note));
    control_.add(std::move(lanes));
  });
}

// Returns whether it is over.
bool Stages::finish_opening(std::size_t index) {
  const Stage& stage = plan_.stages[index];
  try {
    if (control_.run_stopped().empty() && !stages_[index].opening->advance()) return false;
  } catch (const Error& error) {
    if (plan_.list_only && has_to_wait(plan_, stage) && error.status() == exit_status::setup) {
      publisher_.publish(event::LeftOut{
          stage.name(), std::string("cannot be listed before what it waits for has run: ") + error.what()});
    } else {
      tally_.fail_setup(control_.own_lane(index), error.status(), error.what(), "");
    }
  }
  stages_[index].opening.reset();
  stages_[index].phase = Phase::running;
  return true;
}

bool Stages::is_over(std::size_t index) {
  if (index == whole_run)
    return std::all_of(stages_.begin() + 1, stages_.end(),
                       [](const State& stage) { return stage.phase == Phase::done; });
  const auto& lanes = control_.lanes_of(index);
  const auto is_busy = [&](LaneId lane) {
    return holders_.pool.has_slot(lane) || holders_.scheduler.has_work(lane) || listings_.holds(lane);
  };
  if (std::ranges::any_of(lanes, is_busy)) return false;
  holders_.judge.conclude(lanes);
  return !holders_.judge.has_rulings() &&
         std::ranges::none_of(lanes, [&](LaneId lane) { return holders_.precedence.holds(lane); });
}

void Stages::end_sessions(std::size_t index) {
  stages_[index].phase = Phase::ending_sessions;
  for (const LaneId lane : control_.lanes_of(index)) {
    control_.state(lane).is_running = false;
    if (control_.state(lane).needs_controller && !is_interrupted_) controllers_.give(lane);
  }
  controllers_.finish(index, control_.stopped(index));
  if (is_interrupted_) controllers_.interrupt(index, false);
}

// Returns whether there was any.
bool Stages::take_controller_news(std::size_t index) {
  const auto all = controllers_.take_news(index);
  for (const Controllers::News& news : all) {
    const auto was_abandoned = [&](LaneId lane) { return control_.state(lane).abandoned.has_value(); };
    const Overloaded take{
        [&](const controller_news::StartFailed& failure) {
          for (const LaneId lane : news.lanes)
            control_.abandon(lane, failure.status, "cannot list the tests: " + failure.message, news.log);
        },
        [&](const controller_news::Failed& failure) {
          if (!plan_.list_only && !std::ranges::all_of(news.lanes, was_abandoned))
            tally_.blame_suite(control_.own_lane(index), failure.message, {}, news.log);
        },
        [&](const controller_news::Summary& summary) {
          if (!plan_.list_only) publisher_.note(plan_.stages[index].name() + ":\n" + summary.text);
        },
        [&](const said::EmptyIsFine&) { tally_.accept_no_tests(index); },
        [&](const said::Stop& stop) { control_.stop_session(news.lanes.at(0), stop, news.log); }};
    std::visit(take, news.what);
  }
  return !all.empty();
}

void Stages::clean_up(std::size_t index) {
  stages_[index].phase = Phase::cleaning_up;
  controllers_.remove(index);
  if (plan_.list_only) return;
  for (const LaneId lane : control_.lanes_of(index)) tally_.end_lane(lane);
  if (const auto shortfall = control_.run_stopped().empty() ? tally_.shortfall_of(index) : "";
      !shortfall.empty())
    tally_.blame_suite(control_.own_lane(index), shortfall, {}, "");
  if (stages_[index].hooks) stages_[index].hooks->clean_up();
}

void Stages::take_ended_hooks(std::size_t index) {
  for (const auto& [failure, output, log] : stages_[index].hooks->take_ended()) {
    const auto message = output.empty() ? failure : failure + '\n' + output;
    if (!failure.empty() && stages_[index].phase == Phase::setting_up) {
      tally_.fail_setup(control_.own_lane(index), exit_status::setup, message, log);
    } else if (!failure.empty()) {
      tally_.blame_suite(control_.own_lane(index), message, {}, log);
    } else if (!output.empty() && split(output, '\n').size() <= most_lines_shown) {
      publisher_.note(plan_.stages[index].name() + (contains(output, "\n") ? ":\n" : ": ") + output);
    }
  }
}

}  // namespace testbay
