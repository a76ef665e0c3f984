// When each suite begins and ends: after those that it waits for, and between its set-up and its clean-up.
#include <algorithm>

#include "model/error.hpp"
#include "os/files.hpp"
#include "os/glob.hpp"
#include "plan/lanes.hpp"
#include "run/dispatcher_parts.hpp"
#include "text/strings.hpp"

namespace testbay {
namespace {

// A set-up command's output is shown if it is no more than a remark. It is in the log either way.
constexpr std::size_t most_lines_shown = 4;

}  // namespace

// Returns whether anything came of it.
bool Dispatcher::advance_stage(std::size_t index) {
  using Phase = StageState::Phase;
  StageState& stage = stages_[index];
  const auto is_done = [&](std::size_t other) { return stages_[other].phase == Phase::done; };
  if (take_controller_news(index)) return true;
  if (stage.hooks) take_chores(index);
  if (stage.hooks && stage.hooks->is_busy()) return false;
  switch (stage.phase) {
    case Phase::waiting:
      if (index != whole_run && stages_[whole_run].phase != Phase::running) return false;
      if (!plan_.list_only && !std::ranges::all_of(plan_.stages[index].after, is_done)) return false;
      begin_stage(index);
      return true;
    case Phase::setting_up: open_stage(index); return true;
    case Phase::opening: return finish_opening(index);
    case Phase::running:
      if (is_over(index)) {
        end_stage(index);
        return true;
      }
      return judge_.has_rulings();
    case Phase::ending_sessions:
      if (!std::ranges::all_of(stage.controllers, &PytestController::has_ended)) return false;
      clean_up(index);
      return true;
    case Phase::cleaning_up:
      stage.hooks.reset();
      stage.hosts.clear();
      if (tally_.blocks(index)) stage.obstacle = plan_.stages[index].name() + " failed";
      if (index != whole_run && end_.status == 0) publish(event::SuiteEnded{plan_.stages[index].name()});
      stage.phase = Phase::done;
      return true;
    case Phase::done: break;
  }
  return false;
}

void Dispatcher::begin_stage(std::size_t index) {
  StageState& state = stages_[index];
  Stage& stage = plan_.stages[index];
  state.phase = StageState::Phase::done;
  state.obstacle = stages_[whole_run].obstacle;
  for (const auto need : stage.needs) {
    if (!plan_.list_only && state.obstacle.empty()) state.obstacle = stages_[need].obstacle;
  }
  apply_condition(plan_, stage);
  if (!stage.left_out.empty()) {
    if (plan_.list_only || stage.left_out != not_asked_for)
      publish(event::LeftOut{stage.name(), stage.left_out});
    return;
  }
  if (!stage.has_lanes && !end_.reason.empty()) return;
  if (!state.obstacle.empty()) {
    tally_.block(own_lane(index), "not run, since " + state.obstacle);
    return;
  }
  state.phase = StageState::Phase::setting_up;
  if (plan_.list_only) {
    if (index == whole_run) return;
    for (const auto& pattern : stage.config.scope.exclude)
      publish(event::LeftOut{stage.name(),
                             "it excludes " + display_path(without_escapes(pattern), plan_.base())});
    return;
  }
  for (const auto need : stage.needs) {
    if (plan_.stages[need].left_out == not_asked_for)
      plan_.notes.push_back(stage.name() + " runs without " + plan_.stages[need].name() +
                            ", which it needs, but which was not asked for");
  }
  if (!stage.config.description.empty())
    plan_.notes.push_back(stage.name() + ": " + stage.config.description);
  pass_on_notes();
  if (stage.config.hooks.setup.empty() && stage.config.hooks.cleanup.empty()) return;
  state.hooks = std::make_unique<ChoreRunner>(loop_, plan_, index, workshop_.folder);
  state.hooks->set_up();
}

void Dispatcher::open_stage(std::size_t index) {
  Stage& stage = plan_.stages[index];
  stages_[index].phase = StageState::Phase::running;
  if (index == whole_run && tally_.failures_in(index) > 0) stages_[index].obstacle = "the set-up failed";
  if (stage.has_lanes || tally_.failures_in(index) > 0 || !end_.reason.empty()) return;
  stages_[index].phase = StageState::Phase::opening;
  stages_[index].opening = std::make_unique<SideTask>([this, index, &stage] {
    stage.advisory = holds_for_all(stage.config.advisory, subjects_of(plan_, stage));
    check_paths(plan_, stage);
    Stage searched = stage;
    waiting([&] { find_parts(searched, plan_.base()); });
    stage = std::move(searched);
    add_lanes_of(plan_, index);
  });
}

// Returns whether it is over.
bool Dispatcher::finish_opening(std::size_t index) {
  const Stage& stage = plan_.stages[index];
  try {
    if (end_.reason.empty() && !stages_[index].opening->advance()) return false;
  } catch (const Error& error) {
    if (plan_.list_only && has_to_wait(plan_, stage) && error.status() == exit_status::setup) {
      publish(event::LeftOut{
          stage.name(), std::string("cannot be listed before what it waits for has run: ") + error.what()});
    } else {
      tally_.fail_setup(own_lane(index), error.status(), error.what(), "");
    }
  }
  stages_[index].opening.reset();
  stages_[index].phase = StageState::Phase::running;
  pass_on_notes();
  open_new_lanes();
  return true;
}

bool Dispatcher::is_over(std::size_t index) {
  if (index == whole_run) {
    return std::all_of(stages_.begin() + 1, stages_.end(),
                       [](const StageState& stage) { return stage.phase == StageState::Phase::done; });
  }
  const auto& lanes = stages_[index].lanes;
  const auto is_its = [&](const auto& slot) { return plan_.lanes[slot.second.lane].stage == index; };
  if (std::ranges::any_of(slots_, is_its) || std::ranges::any_of(lanes, [&](LaneId lane) {
        return scheduler_.has_work(lane) || divider_.holds(lane);
      }))
    return false;
  judge_.conclude(lanes);
  return !judge_.has_rulings() &&
         std::ranges::none_of(lanes, [&](LaneId lane) { return precedence_.holds(lane); });
}

void Dispatcher::end_stage(std::size_t index) {
  StageState& state = stages_[index];
  state.phase = StageState::Phase::ending_sessions;
  for (const LaneId lane : state.lanes) {
    if (lanes_[lane].needs_controller && end_.status == 0) give_controller(lane);
  }
  for (const auto& controller : state.controllers) {
    controller->finish(end_.reason.empty() ? state.stopped : end_.reason);
    if (end_.status != 0) controller->interrupt(false);
  }
}

void Dispatcher::give_controller(LaneId id) {
  if (lanes_[id].controller != nullptr) return;
  const Lane& lane = plan_.lanes[id];
  auto& controllers = stages_[lane.stage].controllers;
  auto found = std::ranges::find_if(controllers, [&](const auto& other) { return other->serves(lane); });
  if (found == controllers.end()) {
    found =
        controllers.insert(found, std::make_unique<PytestController>(
                                      loop_, plan_, lane, workshop_.python_settings(lane), workshop_.folder,
                                      "workers/controller-" + std::to_string(id) + ".log"));
  }
  lanes_[id].controller = found->get();
  lanes_[id].known.controller = (*found)->folder();
}

// Returns whether there was any.
bool Dispatcher::take_controller_news(std::size_t index) {
  bool any = false;
  for (const auto& controller : stages_[index].controllers) {
    for (const ControllerNews& news : controller->take_news()) {
      any = true;
      std::vector<LaneId> lanes = stages_[index].lanes;
      std::erase_if(lanes, [&](LaneId lane) { return lanes_[lane].controller != controller.get(); });
      std::visit(
          Overloaded{[&](const controller_news::StartFailed& failure) {
                       for (const LaneId lane : lanes)
                         abandon(lane, failure.status, "cannot list the tests: " + failure.message,
                                 controller->log());
                     },
                     [&](const controller_news::Failed& failure) {
                       const auto was_abandoned = [&](LaneId lane) {
                         return lanes_[lane].abandoned.has_value();
                       };
                       if (!plan_.list_only && !std::ranges::all_of(lanes, was_abandoned))
                         tally_.blame_suite(own_lane(index), failure.message, {}, controller->log());
                     },
                     [&](const controller_news::Summary& summary) {
                       if (!plan_.list_only)
                         publish(event::Note{plan_.stages[index].name() + ":\n" + summary.text});
                     },
                     [&](const controller_news::EmptyIsFine&) { tally_.accept_no_tests(index); },
                     [&](const said::Stop& stop) { stop_session(lanes.at(0), stop, controller->log()); }},
          news);
    }
  }
  return any;
}

void Dispatcher::clean_up(std::size_t index) {
  StageState& state = stages_[index];
  state.phase = StageState::Phase::cleaning_up;
  for (const LaneId lane : state.lanes) lanes_[lane].controller = nullptr;
  state.controllers.clear();
  if (plan_.list_only) return;
  for (const LaneId lane : state.lanes) tally_.end_lane(lane);
  const auto shortfall =
      plan_.stages[index].config.required && end_.reason.empty() ? tally_.shortfall_of(index) : "";
  if (!shortfall.empty())
    tally_.blame_suite(own_lane(index), "the suite is required, and " + shortfall, {}, "");
  if (index == whole_run && end_.reason.empty() && tally_.failures() == 0) {
    if (const auto vanished = tally_.describe_vanished(); !vanished.empty())
      tally_.blame_suite(own_lane(index), vanished, {}, "");
  }
  if (state.hooks) state.hooks->clean_up();
}

void Dispatcher::take_chores(std::size_t index) {
  for (const auto& [failure, output, log] : stages_[index].hooks->take_ended()) {
    const auto message = output.empty() ? failure : failure + '\n' + output;
    if (!failure.empty() && stages_[index].phase == StageState::Phase::setting_up) {
      tally_.fail_setup(own_lane(index), exit_status::setup, message, log);
    } else if (!failure.empty()) {
      tally_.blame_suite(own_lane(index), message, {}, log);
    } else if (!output.empty() && split(output, '\n').size() <= most_lines_shown) {
      publish(event::Note{plan_.stages[index].name() + (contains(output, "\n") ? ":\n" : ": ") + output});
    }
  }
}

// For what concerns the suite whatever the target and the tool.
LaneId Dispatcher::own_lane(std::size_t index) {
  for (const LaneId lane : stages_[index].lanes) {
    if (plan_.lanes[lane].key == LaneKey{plan_.stages[index].name(), "", ""}) return lane;
  }
  add_idle_lane(plan_, index);
  open_new_lanes();
  return stages_[index].lanes.back();
}

void Dispatcher::open_new_lanes() {
  divider_.add_wave(static_cast<LaneId>(lanes_.size()));
  while (lanes_.size() < plan_.lanes.size()) {
    publish(event::LaneAdded{plan_.lanes[lanes_.size()].key});
    open_lane();
  }
}

void Dispatcher::pass_on_notes() {
  for (auto& note : std::exchange(plan_.notes, {})) publish(event::Note{std::move(note)});
}

}  // namespace testbay
