#include "plan/lanes.hpp"

#include <algorithm>

#include "model/error.hpp"
#include "os/files.hpp"
#include "os/query.hpp"
#include "plan/framework_args.hpp"
#include "plan/targets.hpp"
#include "text/strings.hpp"
#include "tools/arguments.hpp"
#include "tools/suppression.hpp"

namespace testbay {
namespace {

constexpr double default_timeout = 300;
constexpr double shortest_startup_timeout = 20;
constexpr double default_grace = 3;

// With "" for none.
const Names& tools_of(const Plan& plan, const Stage& stage) {
  static const Names none = {""};
  const auto& tools =
      plan.options.settings.tools ? plan.options.settings.tools : stage.config.scope.settings.tools;
  return tools && !tools->empty() ? *tools : none;
}

Subject subject_on(const Plan& plan, const Stage& stage, std::string_view tool, std::size_t device) {
  return {"", stage.name(), tool, plan.devices()[device].arch, plan.devices()[device].vendor, {}};
}

std::vector<Subject> subjects_of(const Plan& plan, const Lane& lane) {
  const Stage& stage = plan.stages[lane.stage];
  std::vector<Subject> subjects;
  subjects.reserve(lane.devices.size());
  for (const auto device : lane.devices) subjects.push_back(subject_on(plan, stage, lane.key.tool, device));
  if (subjects.empty()) subjects.push_back({"", stage.name(), lane.key.tool, "", "", {}});
  return subjects;
}

void prepare_python(const Plan& plan, Lane& lane) {
  const Scope& scope = plan.stages[lane.stage].config.scope;
  const auto& name = plan.options.python.empty() ? scope.python_name : plan.options.python;
  // Looked for again, since a set-up command may have made it.
  lane.python = find_python(name, plan.options.python.empty() ? lane.environment : plan.environment);
  if (!lane.python.starts_with('/') || !is_executable(lane.python)) {
    throw SetupError(name.empty()
                         ? "neither python3 nor python is on PATH; name the interpreter with --python"
                         : "cannot find the Python interpreter " + name);
  }
  // So that a set of strings has the same order in every worker, shard and rerun.
  lane.environment.emplace("PYTHONHASHSEED", std::to_string(plan.options.seed));
}

// A tool that does not follow one program into the next would check the script's shell and nothing else.
void look_past_scripts(Lane& lane) {
  if (!lane.tool || lane.tool->traits().is_parent) return;
  if (!lane.framework && file_starts_with(lane.python, "#!")) {
    const Command ask{{lane.python, "-c", "import sys; print(sys.executable)"}, lane.environment, ""};
    const auto answer = query(ask, lane.python, lane.limits.startup);
    lane.python = split(trim(answer), '\n').back();
  } else if (lane.framework && file_starts_with(lane.framework->program(), "#!")) {
    throw UsageError(lane.framework->program().string() + " is a script, and " + lane.key.tool +
                     " would check only its interpreter; name the program that it starts");
  }
}

void set_arguments(const Plan& plan, Lane& lane) {
  const Stage& stage = plan.stages[lane.stage];
  for (const Conditional& some : stage.config.args) {
    if (holds_for_any(some.when, subjects_of(plan, lane)) ==
        holds_for_all(some.when, subjects_of(plan, lane)))
      continue;
    throw UsageError("suite " + stage.name() + ": the condition '" + some.when.text() +
                     "' in its args holds for only some of its GPUs; set each = \"arch\"");
  }
  lane.suite.args = arguments_of(plan, stage, lane.suite, subjects_of(plan, lane));
  const auto taken = take_suite_wide(lane.suite.framework, lane.suite.args);
  lane.settings = overlay(stage.config.scope.settings, taken.settings);
  lane.limits = limits_for(plan.options, lane.settings);
  lane.workers = taken.workers ? taken.workers : stage.config.scope.workers;
  if (lane.workers == 0U) lane.workers = plan.cores;
  if (!taken.junit.empty()) lane.suite.junit = fs::path(lane.suite.folder) / taken.junit;
}

void set_tool(const Plan& plan, Lane& lane) {
  const auto& name = lane.key.tool;
  lane.environment["TESTBAY_TOOL"] = name;
  lane.tool = nullptr;
  lane.suppressions.clear();
  if (name.empty()) return;
  if (tool_needs_gpu(name) && lane.devices.empty() && !is_all_remote(plan, lane))
    refuse_without_gpu(plan, name);
  const auto& configured = plan.stages[lane.stage].config.scope.tools;
  ToolOptions options = configured.contains(name) ? configured.at(name) : ToolOptions{};
  options.args = with_defaults(options.args, arguments_for(name, plan.options.tool_args));
  options.keep_pools = options.keep_pools || plan.options.keep_pools;
  lane.tool = make_tool(name, options, lane.environment);
  lane.limits.factor = plan.options.timeout_factor.value_or(
      options.timeout_factor.value_or(lane.tool->traits().timeout_factor));
  if (tool_needs_gpu(name)) lane.suppressions.push_back(&driver_probes());
  for (const SuppressionRule& rule : plan.config.suppressions) {
    if (holds_for_all(rule.when, subjects_of(plan, lane))) lane.suppressions.push_back(&rule.suppression);
  }
}

Lane under(const Plan& plan, Lane lane, const std::string& tool) {
  lane.key.tool = tool;
  lane.advisory = holds_for_all(plan.stages[lane.stage].config.advisory, subjects_of(plan, lane));
  set_arguments(plan, lane);
  set_tool(plan, lane);
  lane.framework = make_batch_framework(lane.suite, plan.base(), lane.environment);
  look_past_scripts(lane);
  if (overlay(lane.settings, plan.options.settings).ranks > 0U) add_launcher(plan, lane);
  return lane;
}

void add_notes_on(Plan& plan, const Lane& lane) {
  Names notes = lane.framework ? lane.framework->notes(lane.environment) : Names{};
  const auto isolation = overlay(lane.settings, plan.options.settings).isolation;
  if (lane.suite.framework == "ctest" && isolation.value_or(Isolation::test) != Isolation::test) {
    notes.push_back(
        lane.key.suite +
        ": with this isolation GoogleTest entries share processes, so one can pass on what an earlier "
        "one has left");
  }
  for (auto& note : notes) {
    if (std::ranges::count(plan.notes, note) == 0) plan.notes.push_back(std::move(note));
  }
}

Lane begin_lane(const Plan& plan, std::size_t index) {
  const Stage& stage = plan.stages[index];
  Lane lane;
  lane.stage = index;
  lane.key.suite = stage.name();
  lane.settings = stage.config.scope.settings;
  lane.limits = limits_for(plan.options, lane.settings);
  lane.environment = changed(plan.environment, stage.config.scope.env);
  LaunchOptions flags = plan.options.launch;
  if (!flags.command.empty() && contains(flags.command[0], "/"))
    flags.command[0] = fs::absolute(flags.command[0]);
  lane.launch = overlay(stage.config.scope.launch, flags);
  lane.has_remote_ranks = starts_remote_ranks(lane.launch, lane.environment);
  return lane;
}

}  // namespace

std::vector<Subject> subjects_of(const Plan& plan, const Stage& stage) {
  std::vector<Subject> subjects;
  for (const auto& tool : tools_of(plan, stage)) {
    for (std::size_t device = 0; device < plan.devices().size(); ++device)
      subjects.push_back(subject_on(plan, stage, tool, device));
    if (plan.devices().empty()) subjects.push_back({"", stage.name(), tool, "", "", {}});
  }
  return subjects;
}

Limits limits_for(const Options& options, const Settings& settings) {
  Limits limits;
  limits.test = overlay(settings, options.settings).timeout.value_or(default_timeout);
  limits.startup = options.startup_timeout.value_or(std::max(limits.test, shortest_startup_timeout));
  limits.grace = options.grace.value_or(default_grace);
  return limits;
}

void add_lanes_of(Plan& plan, std::size_t index) {
  Stage& stage = plan.stages[index];
  const Lane common = begin_lane(plan, index);
  const auto usable = devices_for(plan, stage.config, common);
  std::vector<Lane> lanes;
  for (const Suite& part : stage.parts) {
    Lane lane = common;
    lane.suite = part;
    if (is_python_framework(part.framework)) prepare_python(plan, lane);
    for (const auto& tool : tools_of(plan, stage)) {
      auto devices = usable;
      std::erase_if(devices, [&](std::size_t device) {
        return !stage.config.when.matches(subject_on(plan, stage, tool, device));
      });
      if (usable.empty() ? !stage.config.when.matches({"", stage.name(), tool, "", "", {}}) : devices.empty())
        continue;
      for (auto& target : targets_for(plan, stage.config, devices)) {
        lane.key.target = std::move(target.name);
        lane.devices = std::move(target.devices);
        lane.anchor = target.anchor;
        lanes.push_back(under(plan, lane, tool));
      }
    }
  }
  for (const Lane& lane : lanes) add_notes_on(plan, lane);
  std::ranges::move(lanes, std::back_inserter(plan.lanes));
  stage.has_lanes = true;
}

void add_lane_under(Plan& plan, const Lane& like, const std::string& tool) {
  Lane lane = like;
  lane.key.tool = tool;
  if (holds_for_any(plan.stages[like.stage].config.when, subjects_of(plan, lane)))
    plan.lanes.push_back(under(plan, lane, tool));
}

void add_launcher(const Plan& plan, Lane& lane) {
  if (lane.launcher) return;
  const auto& framework = lane.suite.framework;
  if (framework == "ctest" || framework == "catch2") {
    throw UsageError("suite " + lane.key.suite + ": " + framework + " tests cannot have ranks; " +
                     (framework == "ctest" ? "their commands name their own launcher"
                                           : "run the binary as a suite of commands"));
  }
  const auto python = lane.python.empty() ? plan.stages[lane.stage].config.scope.python : lane.python;
  lane.launcher = std::make_shared<const Launcher>(
      lane.launch,
      LaunchedSuite{plan.base(), lane.environment, python, lane.framework ? lane.framework->program() : ""});
}

void add_idle_lane(Plan& plan, std::size_t stage) {
  Lane& lane = plan.lanes.emplace_back(begin_lane(plan, stage));
  lane.suite = plan.stages[stage].config.suite;
  lane.advisory = plan.stages[stage].advisory;
  lane.is_idle = true;
}

}  // namespace testbay
