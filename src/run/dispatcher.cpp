// The loop, and what is done about each decision.
#include <algorithm>
#include <csignal>

#include "model/error.hpp"
#include "run/dispatcher_parts.hpp"
#include "run/scheduling/lane_needs.hpp"
#include "text/strings.hpp"
#include "text/units.hpp"

namespace testbay {
namespace {

constexpr double tick = 0.025;
// Slurm signals a task's processes one by one. A task that ended before its own turn would blame its tests.
constexpr double time_for_slurm_to_signal = 5;

bool was_terminated(const Result& result) {
  return result.has_failed() &&
         (contains(result.message, "SIGTERM") || contains(result.message, "status 143"));
}

}  // namespace

Dispatcher::Dispatcher(Plan& plan, const std::filesystem::path& folder, History& history, Observer& observer)
    : plan_(plan),
      observer_(observer),
      signals_(loop_, catch_signals({SIGINT, SIGTERM, SIGHUP, SIGQUIT}), [this] { read_signals(); }),
      workshop_{loop_, plan, jobs_, folder},
      scheduler_(jobs_, capacity_of(plan)),
      memory_(plan, scheduler_),
      judge_(jobs_, plan.most_slots),
      experience_(plan, history),
      divider_(plan, history),
      tally_(plan, folder, jobs_, experience_, [this](Event event) { publish(std::move(event)); }),
      precedence_(jobs_),
      stages_(plan.stages.size()) {
  divider_.add_wave(0);
  while (lanes_.size() < plan.lanes.size()) open_lane();
}

event::RunEnded Dispatcher::run() {
  pass_on_notes();
  for (advance(); stages_[whole_run].phase != StageState::Phase::done; advance()) attend();
  while (end_.status == 0 && now() < awaits_signal_until_) loop_.wait(tick);
  const int status = tally_.conclude();
  end_.tools_checked = tally_.tools_checked();
  for (const StageState& stage : stages_) {
    if (end_.reason.empty()) end_.reason = stage.stopped;
  }
  if (end_.reason.empty()) experience_.learn_totals();
  if (end_.status == 0) end_.status = status;
  end_.seconds = now() - started_;
  return end_;
}

// Waits for news, and enforces the time limits.
void Dispatcher::attend() {
  if (!observer_.flush() && end_.status == 0) interrupt(SIGPIPE, "standard output was closed");
  loop_.wait(tick);
  for (auto& [id, entry] : slots_) entry.slot->tick(now());
  for (StageState& stage : stages_) {
    if (stage.hooks) stage.hooks->tick(now());
    for (const auto& controller : stage.controllers) controller->tick(now());
  }
}

// For a step in the middle of a decision. Slots are heard and timed meanwhile, but get no new work.
// A signal cancels it.
void Dispatcher::attend_during(const std::function<void()>& slow) {
  SideTask task(slow);
  while (!task.advance() && end_.status == 0) attend();
}

// Events name jobs by their numbers, and say nothing of companions.
void Dispatcher::publish(Event event) {
  if (JobId* job = job_in(event)) {
    if (jobs_[*job].is_companion) return;
    const auto* finished = std::get_if<event::Finished>(&event);
    if (finished && !plan_.options.task_folder.empty() && was_terminated(finished->result))
      awaits_signal_until_ = now() + time_for_slurm_to_signal;
    PytestController* controller = lanes_[jobs_[*job].lane].controller;
    if (controller && finished && !finished->result.is_of_suite() &&
        finished->result.outcome != Outcome::not_run)
      controller->pass_on(jobs_[*job].test, finished->result);
    *job = jobs_[*job].number;
  }
  observer_.observe(std::move(event));
}

void Dispatcher::open_lane() {
  const auto id = static_cast<LaneId>(lanes_.size());
  lanes_.emplace_back().known.templates = !plan_.options.no_fork;
  stages_[plan_.lanes[id].stage].lanes.push_back(id);
  const auto same_target = std::ranges::find_if(plan_.lanes, [&](const Lane& other) {
    const Lane& lane = plan_.lanes[id];
    return other.stage == lane.stage && other.key.target == lane.key.target &&
           other.suite.paths == lane.suite.paths;
  });
  judge_.add_lane(static_cast<LaneId>(same_target - plan_.lanes.begin()));
  scheduler_.add_lane(needs_of(plan_, plan_.lanes[id], experience_.recall_total(id)));
  if (plan_.lanes[id].is_idle) scheduler_.drop(id);
}

// Goes round until every slot is busy or has been told to wait.
void Dispatcher::advance() {
  memory_.tick(now());
  for (bool moved = true; moved;) {
    for (auto& [id, entry] : slots_) take_reports(entry);
    take_listings();
    remove_closed_slots();
    for (const auto device : memory_.take_lost()) retire_device(device);
    refuse(scheduler_.take_stranded(now()));
    apply(judge_.take_rulings());
    heed_max_fail();
    release_jobs();
    moved = false;
    for (std::size_t stage = 0; stage < stages_.size(); ++stage) moved = advance_stage(stage) || moved;
    for (auto& [id, entry] : slots_) moved = direct(entry) || moved;
    moved = start_slot() || moved;
  }
}

void Dispatcher::remove_closed_slots() {
  for (auto next = slots_.begin(); next != slots_.end();) {
    auto& [id, entry] = *next++;
    if (!entry.slot->closed() || entry.slot->has_reports()) continue;
    for (auto& span : entry.timeline.finish(now() - started_)) publish(std::move(span));
    scheduler_.closed(id);
    memory_.remove(id);
    if (entry.slot->hosts_strays())
      stages_[plan_.lanes[entry.lane].stage].hosts.push_back(std::move(entry.slot));
    slots_.erase(SlotId{id});
  }
}

void Dispatcher::release_jobs() {
  for (bool any_refused = true; any_refused;) {
    for (const auto& [job, failed] : tally_.take_finished()) precedence_.finished(job, failed);
    const auto released = precedence_.take();
    if (!released.to_run.empty()) scheduler_.add(released.to_run);
    for (const auto& [job, reason] : released.refused) tally_.finish(job, Outcome::error, reason);
    any_refused = !released.refused.empty();
  }
}

// 0 for any number.
std::size_t Dispatcher::failures_allowed(const SlotEntry& entry) const {
  const std::size_t limit = plan_.options.max_fail;
  const auto may_fail = [&](JobId job) { return jobs_[job].may_fail || jobs_[job].expectation != nullptr; };
  if (limit == 0 || entry.order.trial != 0 || std::ranges::any_of(entry.order.jobs, may_fail)) return 0;
  return limit - std::min(limit - 1, tally_.failures());
}

void Dispatcher::take_reports(SlotEntry& entry) {
  for (auto& report : entry.slot->take_reports())
    std::visit([&](auto& what) { handle(entry, what); }, report);
  if (!entry.slot->closing()) return;
  scheduler_.closing(entry.id);
  mark(entry, Activity::ending);
}

// Returns whether anything came of it.
bool Dispatcher::direct(SlotEntry& entry) {
  Slot& slot = *entry.slot;
  if (slot.closed() || slot.has_reports()) return true;
  if (slot.closing() || awaits_other_listings(entry.lane)) return false;
  const auto readiness = slot.readiness();
  if (!readiness && !scheduler_.is_needless(entry.id)) return false;
  const bool has_no_worker = readiness && (readiness->worker == Readiness::Worker::none || slot.is_batched());
  if (has_no_worker && std::exchange(entry.has_worked, false)) {
    scheduler_.worker_gone(entry.id);
    if (!memory_.check(entry.id, now())) return true;
  }

  Decision decision = readiness ? scheduler_.next(entry.id, *readiness, now()) : Move::close;
  if (auto* order = std::get_if<Order>(&decision)) {
    entry.order = std::move(*order);
    entry.ordered_at = now();
    entry.has_worked = true;
    entry.began_at.clear();
    mark(entry, Activity::starting);
    slot.run(entry.order, failures_allowed(entry));
    return true;
  }
  mark(entry, std::get<Move>(decision) == Move::wait ? Activity::idle : Activity::starting);
  switch (std::get<Move>(decision)) {
    case Move::wait: return false;
    case Move::end_worker: slot.end_worker(); break;
    case Move::fork: slot.fork(); break;
    case Move::close: close(entry, false); break;
  }
  return true;
}

// Its slots stay warm meanwhile, unless one of those listings needs their place.
bool Dispatcher::awaits_other_listings(LaneId lane) const {
  const auto has_slot = [&](LaneId other) {
    return std::ranges::any_of(slots_, [&](const auto& slot) { return slot.second.lane == other; });
  };
  return divider_.holds(lane) && std::ranges::all_of(divider_.awaited_by(lane), has_slot);
}

bool Dispatcher::start_slot() {
  const auto start = scheduler_.next_start(now());
  if (!start) return false;
  // A suite of ranks has no controller, since its conftest may work only under its launcher.
  const Lane& lane = plan_.lanes[start->lane];
  if (lane.suite.framework == "pytest" && !lanes_[start->lane].known.listed && start->ranks.count == 0)
    give_controller(start->lane);
  const auto make = lane.framework ? new_batch_slot : new_python_slot;
  auto slot = (start->ranks.count > 0 ? new_rank_slot : make)(workshop_, *start, lanes_[start->lane].known);
  SlotEntry& entry = slots_[start->slot];
  entry.id = start->slot;
  entry.lane = start->lane;
  entry.devices = start->devices;
  entry.slot = std::move(slot);
  entry.timeline = SlotTimeline(
      {entry.id, plan_.lanes[entry.lane].key, entry.slot->devices(), Activity::starting, now() - started_});
  memory_.add(entry.id, entry.slot->keeper(), entry.devices);
  publish(event::SlotOpened{entry.id, entry.slot->surroundings()});
  return true;
}

void Dispatcher::mark(SlotEntry& entry, Activity activity) {
  if (auto span = entry.timeline.change(activity, now() - started_)) publish(std::move(*span));
}

void Dispatcher::close(SlotEntry& entry, bool interrupt) {
  if (!entry.slot->closed()) entry.slot->close(interrupt);
  scheduler_.closing(entry.id);
}

void Dispatcher::requeue(LaneId lane, std::vector<JobId> jobs, bool together) {
  for (const JobId job : jobs) publish(event::Withdrawn{job});
  if (lanes_[lane].abandoned) {
    give_up(lane, jobs);
  } else if (together) {
    scheduler_.add(Order{Purpose::ordinary, WorkerNeed::clean, std::move(jobs)});
  } else {
    std::ranges::sort(jobs);
    scheduler_.add(jobs);
  }
}

void Dispatcher::apply(Rulings rulings) {
  for (const auto& [job, earlier] : rulings.fails_after) tell_command(job, earlier);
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
    if (lesson == Lesson::needs_own_process) experience_.learn_to_isolate(jobs_[job]);
    if (lesson == Lesson::forks_unsafe) stop_forking(jobs_[job].lane);
  }
}

void Dispatcher::retire_device(std::size_t device) {
  const auto what = describe(plan_.devices()[device]) + " has stopped answering";
  publish(event::Note{what + ", so it is no longer used"});
  scheduler_.retire_device(device);
  retired_.insert(device);
  for (auto& [id, entry] : slots_) {
    if (std::ranges::count(entry.devices, device) == 0) continue;
    entry.device_lost = true;
    close(entry, true);
  }
  for (LaneId id = 0; id < lanes_.size(); ++id) {
    if (stages_[plan_.lanes[id].stage].phase != StageState::Phase::running) continue;
    const Shape usual = Selector(plan_, plan_.lanes[id]).listing_shape();
    const auto left =
        std::ranges::count_if(usual.devices, [&](std::size_t other) { return !retired_.contains(other); });
    if (usual.anchor == device || std::cmp_less(left, usual.gpus))
      abandon(id, exit_status::setup, what + ", and no other can take its place", "");
  }
}

void Dispatcher::refuse(const Stranded& stranded) {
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

void Dispatcher::abandon(LaneId lane, int status, const std::string& message, const std::string& log) {
  if (lanes_[lane].abandoned) return;
  lanes_[lane].abandoned = "never started: " + std::string(first_line(message));
  tally_.fail_setup(lane, status, message, log);
  give_up(lane, end_lane(lane, false));
}

void Dispatcher::give_up(LaneId lane, const std::vector<JobId>& jobs) {
  for (const JobId job : jobs) {
    if (!judge_.has_case(job)) tally_.finish(job, Outcome::error, lanes_[lane].abandoned.value_or(""));
  }
}

// Returns the jobs that had yet to be handed out.
std::vector<JobId> Dispatcher::end_lane(LaneId lane, bool interrupt) {
  for (auto& [id, entry] : slots_) {
    if (entry.lane == lane) close(entry, interrupt);
  }
  judge_.refuse_trials(lane);
  divider_.drop(lane);
  scheduler_.add(precedence_.take_free());
  auto jobs = scheduler_.drop(lane);
  std::ranges::copy(precedence_.drop(lane), std::back_inserter(jobs));
  return jobs;
}

// While enough suspects could reach the limit, their trials come before all other work.
void Dispatcher::heed_max_fail() {
  if (!end_.reason.empty() || plan_.list_only) return;
  bool is_near = false;
  const auto is_reached = [&](std::size_t limit, std::size_t failures) {
    is_near = is_near || (failures < limit && failures + judge_.suspects() >= limit);
    return limit > 0 && failures >= limit;
  };
  if (is_reached(plan_.options.max_fail, tally_.failures())) {
    end_.reason = "stopped after " + plural(tally_.failures(), "failure") + " (--max-fail)";
    for (LaneId lane = 0; lane < lanes_.size(); ++lane) end_lane(lane, false);
  }
  for (std::size_t index = 0; index < stages_.size(); ++index) {
    StageState& stage = stages_[index];
    if (!stage.stopped.empty() || !is_reached(stage.max_fail, tally_.failures_in(index))) continue;
    stop_stage(index, plan_.stages[index].name() + " stopped after " +
                          plural(tally_.failures_in(index), "failure") + ", as pytest was told to");
  }
  scheduler_.hold(is_near);
}

void Dispatcher::stop_stage(std::size_t stage, const std::string& reason) {
  stages_[stage].stopped = reason;
  for (const LaneId lane : stages_[stage].lanes) end_lane(lane, false);
}

void Dispatcher::interrupt(int signal, const std::string& reason) {
  end_.status = exit_status::signal_base + signal;
  end_.reason = reason;
  publish(event::Note{reason + "; ending the tests that are running"});
  for (LaneId lane = 0; lane < lanes_.size(); ++lane) end_lane(lane, true);
  for (StageState& stage : stages_) {
    if (stage.hooks) stage.hooks->interrupt(false);
    if (stage.phase != StageState::Phase::ending_sessions) continue;  // otherwise once its workers have ended
    for (const auto& controller : stage.controllers) controller->interrupt(false);
  }
}

void Dispatcher::read_signals() {
  while (const auto signal = next_signal(signals_.fd())) {
    if (end_.status == 0) {
      interrupt(*signal, "interrupted by " + signal_name(*signal));
    } else {
      for (auto& [id, entry] : slots_) entry.slot->kill();
      for (StageState& stage : stages_) {
        if (stage.hooks) stage.hooks->interrupt(true);
        for (const auto& controller : stage.controllers) controller->interrupt(true);
      }
    }
  }
}

event::RunEnded dispatch(Plan& plan, const std::filesystem::path& folder, History& history,
                         Observer& observer) {
  return Dispatcher(plan, folder, history, observer).run();
}

}  // namespace testbay
