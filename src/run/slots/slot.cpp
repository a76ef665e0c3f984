// What every kind of slot does alike.
#include "run/slots/slot.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <csignal>

#include "devices/masks.hpp"
#include "os/files.hpp"
#include "os/own_folder.hpp"
#include "os/sockets.hpp"
#include "plan/targets.hpp"
#include "run/slots/repro_command.hpp"
#include "text/printable.hpp"
#include "text/strings.hpp"
#include "text/units.hpp"
#include "tools/pools.hpp"

namespace testbay {

const fs::path& Workshop::shared_folder() {
  if (!keeper_of_shared) {
    keeper_of_shared = std::make_unique<Keeper>(loop, [this] {
      keeper_of_shared->poll();
      keeper_of_shared->read_output([](std::string_view) {});
    });
  }
  return keeper_of_shared->scratch();
}

PythonSettings Workshop::python_settings(const Lane& lane) {
  PythonSettings settings{"", lane.python, plan.base(), shared_folder() / std::to_string(lane.stage)};
  settings.lists_only = plan.list_only;
  settings.seed = plan.options.seed;
  settings.seats = plan.most_slots;
  settings.workers = lane.workers.value_or(0);
  return settings;
}

Slot::Slot(Workshop& workshop, const SlotStart& start, const LaneKnowledge& known)
    : workshop_(workshop),
      lane_(workshop.plan.lanes.at(start.lane)),
      known_(known),
      ranks_(start.ranks),
      // Ranks on other machines have to reach it.
      keeper_(
          workshop.loop, [this] { pump(); }, ranks_.remote ? create_own_folder(workshop.plan.base()) : ""),
      watchdog_(lane_.limits.grace),
      environment_(lane_.environment),
      worker_log_(workshop.folder, ""),
      mode_(start.tool_mode),
      shape_keeps_pools_(start.keep_pools) {
  while (!lane_.framework && !workshop.seats.insert(seat_).second) ++seat_;
  for (const auto rule : start.overrides)
    environment_ = changed(std::move(environment_), workshop.plan.config.overrides[rule].env);
  for (const auto index : start.devices) {
    lease_.push_back(workshop.plan.devices().at(index));
    devices_.push_back(lease_.back().id);
  }
  if (!ranks_.remote) show_only(lease_, workshop.plan.machine, environment_);
  environment_["TESTBAY_TMPDIR"] = keeper_.scratch() / "tmp";
  environment_["TESTBAY_PORT"] = environment_["MASTER_PORT"] = std::to_string(free_port());
}

Slot::~Slot() {
  if (!lane_.framework) workshop_.seats.erase(seat_);
}

Reproduction Slot::surroundings() const {
  Command command = repro_under_tool(lane_, environment_, keeps_pools());
  if (ranks_.count > 0) command = repro_as_ranks(workshop_.plan, lane_, ranks_, lease_, std::move(command));
  return as_changes(command, workshop_.plan.environment);
}

void Slot::kill() { watchdog_.stop(Watchdog::Cause::interrupt, Watchdog::Step::kill, now()); }

void Slot::tick(double now) {
  look();
  if (!closed() && watchdog_.is_due(now)) pump();  // what has ended in time may be waiting to be read
  while (const auto step = closed() ? std::nullopt : watchdog_.poll(now)) enforce(*step);
}

void Slot::begin_worker() {
  worker_ = workshop_.workers_started++;
  worker_log_ = Capture(workshop_.folder, fmt::format("workers/{}.log", worker_));
  watchdog_.reset();
  arm_for_startup();
  const auto folder = keeper_.scratch() / "tmp";
  std::error_code ignored;
  if (fs::is_empty(folder, ignored)) return;
  keeper_.discard(folder);
  make_folders(folder);
}

Command Slot::in_place(Command command) const {
  if (command.folder.empty()) command.folder = lane_.suite.folder;
  return command;
}

void Slot::start_tool(bool host_backtraces, bool worker_synchronises) {
  if (!lane_.tool || mode_ == ToolMode::absent || workshop_.plan.list_only) return;
  tool_log_ = fmt::format("workers/{}.{}.log", worker_, lane_.key.tool);
  const unsigned share = std::max(2U, workshop_.plan.cores / std::min(workshop_.plan.most_slots, 4U));
  // Only a host backtrace says which library a finding is from.
  const bool asks_for_library =
      std::ranges::any_of(lane_.suppressions, [](const Suppression* rule) { return !rule->library.empty(); });
  const ToolUse use{workshop_.folder / tool_log_,
                    host_backtraces || asks_for_library,
                    worker_synchronises,
                    share,
                    known_.print_limit,
                    keeps_pools(),
                    mode_ == ToolMode::traced && lane_.framework};
  tool_ = std::make_unique<ToolInstance>(*lane_.tool, use, lane_.suppressions, ranks_.count);
  tool_log_ = tool_->use().log.lexically_relative(workshop_.folder);
}

bool Slot::has_pools_off() const {
  return lane_.tool && mode_ != ToolMode::absent && lane_.tool->traits().pools_hide_faults && !keeps_pools();
}

Command Slot::under_tool(Command command, unsigned rank) const {
  command = in_place(std::move(command));
  if (mode_ == ToolMode::absent) command.environment["TESTBAY_TOOL"] = "";
  return tool_ ? lane_.tool->wrap(std::move(command), tool_->use(rank)) : command;
}

PythonSettings Slot::python_settings(const std::string& socket) {
  const Plan& plan = workshop_.plan;
  PythonSettings settings = workshop_.python_settings(lane_);
  settings.socket = socket;
  settings.controller = known_.controller;
  settings.templates = known_.templates && !plan.list_only && ranks_.count == 0;
  settings.under_tool = lane_.tool != nullptr && mode_ != ToolMode::absent;
  settings.pools_off = has_pools_off();
  settings.guards_lease = plan.machine.has("nvidia") || plan.machine.has("amd") || ranks_.need_gpus ||
                          runs_on_cpu_by_request(plan.options) ||
                          std::ranges::any_of(plan.devices(), sets_mask);
  settings.seat = seat_;
  return settings;
}

void Slot::tell_tool_closed(const Closing& closing, bool explained) {
  tell(report::ToolClosed{closing, explained, tool_log_, tool_->print_limit(), tool_->suppressed()});
}

void Slot::arm_for_test(const Job& job) {
  test_limit_ = job.timeout;
  watchdog_.arm(now() + test_limit_ * (tool_ ? lane_.limits.factor : 1));
}

void Slot::give_up_on_tree() {
  keeper_.signal_tree(SIGKILL);
  keeper_.abandon();
  tell(report::Stuck{});
  pump();
}

void Slot::arm_for_startup() {
  watchdog_.arm(now() + lane_.limits.startup * (tool_ ? lane_.limits.factor : 1));
}

std::string Slot::timeout_message(bool of_test) const {
  const double limit = of_test ? test_limit_ : lane_.limits.startup;
  const double factor = tool_ ? lane_.limits.factor : 1;
  std::string message = "timed out after " + format_duration(limit * factor);
  if (factor != 1)
    message += fmt::format(" ({}, times {:g} under {})", format_duration(limit), factor, lane_.key.tool);
  return of_test ? message : message + "; --startup-timeout sets this limit";
}

Capture Slot::new_test_log(const Job& job) const {
  constexpr std::size_t longest = 80;
  std::string slug = job.test.id.substr(job.test.id.size() - std::min(job.test.id.size(), longest));
  std::ranges::replace_if(
      slug, [](unsigned char c) { return std::isalnum(c) == 0 && c != '.' && c != '-'; }, '_');
  return {workshop_.folder, fmt::format("logs/{}.{}.{}.log", job.id, worker_, slug)};
}

Attempt Slot::new_attempt(Purpose purpose, std::uint32_t position) const {
  Attempt attempt;
  attempt.purpose = purpose;
  attempt.worker = worker_;
  attempt.position = position;
  attempt.devices = devices_;
  if (!tool_) return attempt;
  attempt.under.tool = lane_.key.tool;
  attempt.under.may_miss_pool = has_pools_off() && !lane_.framework;
  return attempt;
}

void Slot::complete(Attempt& attempt, ToolNews news, Capture& log) const {
  if (tool_ && (fails_run(attempt.outcome) || !news.findings.empty())) {
    attempt.under.missed_pool = has_pools_off() && attempt.outcome != Outcome::timeout &&
                                shows_missing_pool(news.findings, attempt.message);
    attempt.under.likely_effect = lane_.tool->likely_effect(attempt.message + std::string(log.recent()));
  }
  std::string remarks = fails_run(attempt.outcome) ? attempt.message : "";
  if (!news.findings.empty()) {
    // How the test itself then failed is a consequence, and stays in the log.
    const bool timed_out = attempt.outcome == Outcome::timeout;
    std::ranges::stable_partition(news.findings,
                                  [](const Finding& f) { return f.kind != finding_kind::tool_error; });
    attempt.outcome = outcome_of(news.findings);
    attempt.message = summary_of(news.findings) + (timed_out ? "\nthe test then " + attempt.message : "");
    attempt.findings = std::move(news.findings);
    remarks += (remarks.empty() ? "" : "\n") + news.text;
  }
  attempt.log = log.finish(remarks);
}

std::string Slot::with_output(const std::string& message) const {
  const auto output = abridge(trim(worker_log_.recent()), 6000);
  return output.empty() ? message : message + '\n' + output;
}

}  // namespace testbay
