#include "plan/plan.hpp"

#include <algorithm>
#include <random>

#include "config/placeholders.hpp"
#include "model/error.hpp"
#include "os/files.hpp"
#include "os/machine.hpp"
#include "os/query.hpp"
#include "plan/discover.hpp"
#include "plan/targets.hpp"
#include "text/strings.hpp"

namespace testbay {
namespace {

constexpr double default_timeout = 300;
constexpr double shortest_startup_timeout = 20;
constexpr double default_grace = 3;

std::string find_python(const Options& options, const Environment& environment) {
  if (!options.python.empty()) {
    if (const auto python = find_program(options.python, environment)) return *python;
    throw SetupError("--python: cannot find the program " + options.python);
  }
  for (const char* name : {"python3", "python"}) {
    if (const auto python = find_program(name, environment)) return *python;
  }
  throw SetupError("neither python3 nor python is on PATH; name the interpreter with --python");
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

Limits limits_for(const Options& options, const Settings& settings) {
  Limits limits;
  limits.test = overlay(settings, options.settings).timeout.value_or(default_timeout);
  limits.startup = options.startup_timeout.value_or(std::max(limits.test, shortest_startup_timeout));
  limits.grace = options.grace.value_or(default_grace);
  return limits;
}

// The part of a lane that its target and its tool do not change.
Lane begin_lane(const Plan& plan, SuiteConfig& config, Environment environment) {
  Lane lane;
  lane.settings = overlay(plan.config.scope.settings, config.scope.settings);
  lane.limits = limits_for(plan.options, lane.settings);
  for (const Scope* scope : {&plan.config.scope, &std::as_const(config.scope)}) {
    for (const auto& [name, value] : scope->env) environment[name] = value;
  }
  // A command is expanded again for each test, so its braces stay as they were written.
  for (auto& word : config.suite.command) {
    if (!contains(replace_all(word, "{{", ""), "{python}")) continue;
    word = replace_all(word, "{python}", replace_all(find_python(plan.options, environment), "{", "{{"));
  }
  for (auto& word : config.list_archs) {
    word = expand_placeholders(word, [&](auto) { return find_python(plan.options, environment); });
  }
  lane.key.suite = config.suite.name;
  lane.suite = config.suite;
  if (is_python_framework(lane.suite.framework)) {
    lane.python = find_python(plan.options, environment);
    // One seed for the run, so that a set of strings has the same order in every worker.
    static const auto hash_seed = std::to_string(std::random_device()() % 1'000'000 + 1);
    environment.emplace("PYTHONHASHSEED", hash_seed);
  }
  lane.environment = std::move(environment);
  return lane;
}

void note_inherited_selection(const Environment& environment, Plan& plan) {
  if (std::ranges::none_of(plan.lanes, [](const Lane& lane) { return lane.suite.framework == "gtest"; }))
    return;
  if (const auto filter = lookup(environment, "GTEST_FILTER")) {
    plan.notes.push_back("GTEST_FILTER=" + *filter + " is set, and selects the GoogleTest tests");
  }
  if (environment.contains("GTEST_TOTAL_SHARDS")) {
    plan.notes.emplace_back("GTEST_TOTAL_SHARDS is set, but ignored: every test runs");
  }
}

}  // namespace

void add_lane_under(Plan& plan, const Lane& like, const std::string& tool) {
  Lane lane = like;
  const Options& options = plan.options;
  lane.key.tool = tool;
  lane.environment["TESTBAY_TOOL"] = tool;
  lane.tool = nullptr;
  lane.limits.factor = 1;
  if (!tool.empty()) {
    if (tool_needs_gpu(tool) && lane.devices.empty()) refuse_without_gpu(plan, tool);
    lane.tool =
        make_tool(tool, {arguments_for(tool, options.tool_args), options.keep_pools}, lane.environment);
    lane.limits.factor = options.timeout_factor.value_or(lane.tool->traits().timeout_factor);
  }
  lane.framework = make_batch_framework(lane.suite, plan.base(), lane.environment);
  look_past_scripts(lane);
  plan.lanes.push_back(std::move(lane));
}

Plan make_plan(const Options& options, const Environment& environment) {
  Plan plan;
  plan.options = options;
  plan.config = load_config(options.config);
  plan.filter = Filter(options.filter, plan.base());
  plan.cores = usable_cores(system_root(environment));
  auto suites = select_suites(options, plan.config, [&] { return find_python(options, environment); });
  choose_devices(plan, environment);

  for (auto& suite : suites) {
    Lane lane = begin_lane(plan, suite, environment);
    auto tools = overlay(lane.settings, options.settings).tools.value_or(std::vector<std::string>{});
    if (tools.empty()) tools.emplace_back();
    for (auto& target : targets_for(plan, suite, lane)) {
      lane.key.target = std::move(target.name);
      lane.devices = std::move(target.devices);
      lane.anchor = target.anchor;
      for (const auto& tool : tools) add_lane_under(plan, lane, tool);
    }
  }
  if (!options.tool_args.empty() &&
      std::ranges::all_of(plan.lanes, [](const Lane& lane) { return !lane.tool; })) {
    throw UsageError("--tool-arg needs a tool; add --tools");
  }
  note_inherited_selection(environment, plan);
  return plan;
}

}  // namespace testbay
