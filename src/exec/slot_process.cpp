#include "exec/slot_process.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "devices/masks.hpp"
#include "os/files.hpp"
#include "os/own_folder.hpp"
#include "os/sockets.hpp"
#include "plan/targets.hpp"
#include "text/printable.hpp"
#include "text/strings.hpp"
#include "text/units.hpp"

namespace testbay {

SlotProcess::SlotProcess(SlotContext& context, const Lane& lane, const LaneKnowledge& known,
                         const SlotStart& start, const ToolSession& tool,
                         const std::function<void()>& on_activity)
    : context_(context),
      lane_(lane),
      known_(known),
      tool_(tool),
      ranks_(start.shape.ranks),
      environment_(lane.environment),
      // Ranks on other machines have to reach its scratch folder.
      keeper_(context.loop, on_activity, ranks_.remote ? create_own_folder(context.plan.base()) : ""),
      watchdog_(lane.limits.grace),
      log_(context.folder, "") {
  const Plan& plan = context.plan;
  for (const auto rule : start.shape.overrides)
    environment_ = changed(std::move(environment_), plan.config.overrides[rule].env);
  for (const auto index : start.devices) {
    lease_.push_back(plan.devices().at(index));
    device_ids_.push_back(lease_.back().id);
  }
  if (!ranks_.remote) show_only(lease_, plan.machine, environment_);
  environment_["TESTBAY_TMPDIR"] = keeper_.scratch() / "tmp";
  environment_["TESTBAY_PORT"] = environment_["MASTER_PORT"] = std::to_string(free_port());
  if (!lane.framework) seat_ = context.take_seat();
}

SlotProcess::~SlotProcess() {
  if (!lane_.framework) context_.free_seat(seat_);
}

PythonSettings SlotProcess::python_settings(const std::string& socket) const {
  const Plan& plan = context_.plan;
  PythonSettings settings = context_.python_settings(lane_);
  settings.socket = socket;
  settings.controller = known_.controller;
  settings.templates = known_.templates && !plan.list_only && ranks_.count == 0;
  settings.under_tool = tool_.is_used();
  settings.pools_off = tool_.has_pools_off();
  settings.guards_lease = plan.machine.has("nvidia") || plan.machine.has("amd") || ranks_.need_gpus ||
                          runs_on_cpu_by_request(plan.options) ||
                          std::ranges::any_of(plan.devices(), sets_mask);
  settings.seat = seat_;
  return settings;
}

void SlotProcess::begin_worker() {
  worker_ = context_.next_worker();
  log_ = Capture(context_.folder, fmt::format("workers/{}.log", worker_));
  watchdog_.reset();
  arm_for_startup();
  const auto folder = keeper_.scratch() / "tmp";
  std::error_code ignored;
  if (fs::is_empty(folder, ignored)) return;
  keeper_.discard(folder);
  make_folders(folder);
}

std::string SlotProcess::with_output(const std::string& message) const {
  const auto output = abridge(trim(log_.recent()), 6000);
  return output.empty() ? message : message + '\n' + output;
}

void SlotProcess::arm_for_test(double timeout) {
  test_limit_ = timeout;
  watchdog_.arm(now() + test_limit_ * tool_.time_factor());
}

void SlotProcess::arm_for_startup() { watchdog_.arm(now() + lane_.limits.startup * tool_.time_factor()); }

std::string SlotProcess::timeout_message(bool of_test) const {
  const double limit = of_test ? test_limit_ : lane_.limits.startup;
  const double factor = tool_.time_factor();
  std::string message = "timed out after " + format_duration(limit * factor);
  if (factor != 1)
    message += fmt::format(" ({}, times {:g} under {})", format_duration(limit), factor, lane_.key.tool);
  return of_test ? message : message + "; --startup-timeout sets this limit";
}

Capture SlotProcess::new_test_log(const Job& job) const {
  constexpr std::size_t longest = 80;
  std::string slug = job.test.id.substr(job.test.id.size() - std::min(job.test.id.size(), longest));
  std::ranges::replace_if(
      slug, [](unsigned char c) { return std::isalnum(c) == 0 && c != '.' && c != '-'; }, '_');
  return {context_.folder, fmt::format("logs/{}.{}.{}.log", job.id, worker_, slug)};
}

Attempt SlotProcess::new_attempt(Purpose purpose, std::uint32_t position) const {
  Attempt attempt;
  attempt.purpose = purpose;
  attempt.worker = worker_;
  attempt.position = position;
  attempt.devices = device_ids_;
  attempt.under = tool_.under();
  return attempt;
}

}  // namespace testbay
