#include "run/lane_control.hpp"

#include <algorithm>

#include "os/explain.hpp"
#include "plan/lanes.hpp"
#include "schedule/lane_needs.hpp"
#include "text/strings.hpp"

namespace testbay {

LaneControl::LaneControl(const Plan& plan, Lanes& lanes, const Holders& holders,
                         const HistoryAdvisor& history, Tally& tally, Publisher& publisher)
    : plan_(plan),
      lanes_(lanes),
      holders_(holders),
      history_(history),
      tally_(tally),
      publisher_(publisher),
      stages_(plan.stages.size()) {
  open_new_lanes();
}

void LaneControl::add(Lanes lanes) {
  for (Lane& lane : lanes) publisher_.publish(event::LaneAdded{lanes_.emplace_back(std::move(lane)).key});
  open_new_lanes();
}

void LaneControl::open_new_lanes() {
  holders_.sharder.add_wave(static_cast<LaneId>(states_.size()));
  const auto working = static_cast<std::size_t>(std::ranges::count(lanes_, false, &Lane::follows_records));
  for (auto id = static_cast<LaneId>(states_.size()); id < lanes_.size(); ++id) {
    const Lane& lane = lanes_[id];
    LaneKnowledge& known = states_.emplace_back().known;
    known.templates = !plan_.options.no_fork;
    if (lane.follows_records) known.kernels_left_out = history_.recall_left_out(id);
    stages_[lane.stage].lanes.push_back(id);
    const auto same_target = std::ranges::find_if(lanes_, [&](const Lane& other) {
      return other.stage == lane.stage && other.key.target == lane.key.target &&
             other.suite.paths == lane.suite.paths;
    });
    holders_.judge.add_lane(static_cast<LaneId>(same_target - lanes_.begin()));
    holders_.scheduler.add_lane(needs_of(plan_, lane, working, history_.recall_total(id)));
    if (lane.is_idle) holders_.scheduler.drop(id);
  }
}

LaneId LaneControl::own_lane(std::size_t stage) {
  for (const LaneId lane : lanes_of(stage)) {
    if (lanes_[lane].key == LaneKey{plan_.stages[stage].name(), "", ""}) return lane;
  }
  add({make_idle_lane(plan_, stage)});
  return lanes_of(stage).back();
}

void LaneControl::stop_forking(LaneId lane) {
  states_[lane].known.templates = false;
  note(lane,
       "its tests do not work in a forked worker, so workers are started afresh; --no-fork skips finding "
       "that out");
}

void LaneControl::requeue(LaneId lane, Sequence jobs, bool together) {
  for (const JobId job : jobs) publisher_.publish(event::Withdrawn{job});
  if (states_[lane].abandoned) {
    give_up(lane, jobs);
  } else if (together) {
    holders_.scheduler.add(Assignment{Purpose::ordinary, WorkerNeed::clean, std::move(jobs)});
  } else {
    std::ranges::sort(jobs);
    holders_.scheduler.add(jobs);
  }
}

void LaneControl::abandon(LaneId lane, int status, const std::string& message, const std::string& log) {
  if (states_[lane].abandoned) return;
  states_[lane].abandoned = "never started: " + std::string(first_line(message));
  tally_.fail_setup(lane, status, message, log);
  give_up(lane, end_lane(lane, false));
}

void LaneControl::give_up(LaneId lane, const Sequence& jobs) {
  for (const JobId job : jobs) {
    if (!holders_.judge.has_case(job))
      tally_.finish(job, Outcome::error, states_[lane].abandoned.value_or(""));
  }
}

// Returns the jobs that had yet to be handed out.
Sequence LaneControl::end_lane(LaneId lane, bool interrupt) {
  explain([&] {
    return lanes_[lane].name() +
           " ends early: " + states_[lane].abandoned.value_or(stopped(lanes_[lane].stage));
  });
  for (auto& [id, open] : holders_.pool.slots()) {
    if (open.lane == lane) holders_.pool.close(open, interrupt);
  }
  holders_.judge.refuse_trials(lane, !states_[lane].abandoned);
  holders_.sharder.drop(lane);
  holders_.scheduler.add(holders_.precedence.take_free());
  Sequence jobs = holders_.scheduler.drop(lane);
  std::ranges::copy(holders_.precedence.drop(lane), std::back_inserter(jobs));
  return jobs;
}

void LaneControl::limit_failures(std::size_t stage, std::size_t limit) {
  stages_[stage].max_fail = std::max(stages_[stage].max_fail, limit);
}

// While enough suspects could reach a limit, their trials come before all other work.
void LaneControl::heed_failure_limits() {
  if (!run_stopped_.empty() || plan_.list_only) return;
  bool is_near = false;
  const auto is_reached = [&](std::size_t limit, std::size_t failures) {
    is_near = is_near || (failures < limit && failures + holders_.judge.suspects() >= limit);
    return limit > 0 && failures >= limit;
  };
  if (is_reached(plan_.options.max_fail, tally_.failures()))
    stop_run("stopped after " + plural(tally_.failures(), "failure") + " (--max-fail)", false);
  for (std::size_t stage = 0; stage < stages_.size(); ++stage) {
    const std::size_t failures = tally_.failures_in(stage);
    if (!stages_[stage].stopped.empty() || !is_reached(stages_[stage].max_fail, failures)) continue;
    stop_stage(stage, plan_.stages[stage].name() + " stopped after " + plural(failures, "failure") +
                          ", as pytest was told to");
  }
  holders_.scheduler.hold(is_near);
}

// The first reason stands: the controller's plugins and each worker's are likely to give the same.
void LaneControl::stop_session(LaneId lane, const said::Stop& stop, const std::string& log) {
  const std::size_t stage = lanes_[lane].stage;
  if (!stages_[stage].stopped.empty()) return;
  if (stop.is_error) tally_.blame_suite(lane, stop.message, {}, log);
  stop_stage(stage, plan_.stages[stage].name() + ": " + stop.message);
}

void LaneControl::stop_stage(std::size_t stage, const std::string& reason) {
  stages_[stage].stopped = reason;
  for (const LaneId lane : lanes_of(stage)) end_lane(lane, false);
}

void LaneControl::stop_run(const std::string& reason, bool interrupt) {
  run_stopped_ = reason;
  for (LaneId lane = 0; lane < states_.size(); ++lane) end_lane(lane, interrupt);
}

}  // namespace testbay
