#include "plan/plan.hpp"

#include <algorithm>
#include <numeric>
#include <random>

#include "devices/inventory.hpp"
#include "model/error.hpp"
#include "os/files.hpp"
#include "os/machine.hpp"
#include "os/query.hpp"
#include "plan/discover.hpp"
#include "text/strings.hpp"

namespace testbay {
namespace {

using Tools = std::vector<std::shared_ptr<const Tool>>;

constexpr double default_timeout = 300;
constexpr double shortest_startup_timeout = 20;
constexpr double default_grace = 3;
// The driver creates contexts one at a time and runs their kernels in turns, so more seldom help.
constexpr unsigned default_slots_per_device = 8;

Tools make_tools(const Options& options, const Environment& environment) {
  Tools tools;
  for (const auto& name : resolve_tool_names(options.tools)) {
    tools.push_back(
        make_tool(name, {arguments_for(name, options.tool_args), options.keep_pools}, environment));
  }
  if (tools.empty() && !options.tool_args.empty()) throw UsageError("--tool-arg needs a tool; add --tools");
  if (tools.empty()) tools.push_back(nullptr);
  return tools;
}

void choose_devices(const Options& options, const Tools& tools, const Environment& environment, Plan& plan) {
  const auto gpu_tool =
      std::ranges::find_if(tools, [](const auto& tool) { return tool && tool->traits().needs_gpu; });
  const auto request = lower(options.devices);
  if (request == "cpu") {
    if (gpu_tool == tools.end()) return;
    throw UsageError(std::string((*gpu_tool)->name()) + " needs a GPU, but --devices is cpu");
  }
  auto inventory = discover_devices(environment);
  if (!request.empty() && request != "gpu") keep_listed(inventory, split_list(options.devices));
  plan.devices = inventory.usable;
  if (!plan.devices.empty()) return;
  if (gpu_tool != tools.end() || !request.empty()) {
    const auto who =
        gpu_tool != tools.end() ? std::string((*gpu_tool)->name()) : "--devices " + options.devices;
    throw SetupError(who + " needs a GPU, but " + describe(inventory));
  }
  plan.notes.push_back(
      (inventory.hidden.empty() ? "no GPU was found" : "every GPU is " + inventory.hidden[0].reason) +
      ", so the tests run on the CPU");
}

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
void look_past_scripts(Lane& lane, const fs::path& base) {
  if (!lane.tool || lane.tool->traits().is_parent) return;
  if (!lane.framework && file_starts_with(lane.python, "#!")) {
    const Command ask{{lane.python, "-c", "import sys; print(sys.executable)"}, lane.environment, ""};
    const auto answer = query(ask, lane.python, lane.limits.startup);
    lane.python = split(trim(answer), '\n').back();
  } else if (lane.framework && file_starts_with(base / lane.suite.paths.at(0), "#!")) {
    throw UsageError(lane.suite.paths.at(0) + " is a script, and " + lane.key.tool +
                     " would check only its interpreter; name the program that it starts");
  }
}

Limits limits_for(const Options& options, const Tool* tool) {
  Limits limits;
  limits.test = options.timeout.value_or(default_timeout);
  limits.startup = options.startup_timeout.value_or(std::max(limits.test, shortest_startup_timeout));
  limits.grace = options.grace.value_or(default_grace);
  if (tool != nullptr) limits.factor = options.timeout_factor.value_or(tool->traits().timeout_factor);
  return limits;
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

Plan make_plan(const Options& options, const Environment& environment) {
  Plan plan;
  plan.base = fs::current_path();
  plan.filter = Filter(options.filter, plan.base);
  plan.max_fail = options.max_fail;
  plan.templates = !options.no_fork;
  plan.most_slots = options.jobs.value_or(usable_cores());
  plan.eager = options.jobs.has_value();
  plan.most_slots_per_device = options.jobs.value_or(default_slots_per_device);
  const auto suites = discover_suites(options, plan.base);
  const auto tools = make_tools(options, environment);
  choose_devices(options, tools, environment, plan);

  // One seed for the run, so that a set of strings has the same order in every worker.
  const auto hash_seed = std::to_string(std::random_device()() % 1'000'000 + 1);
  for (const auto& suite : suites) {
    for (const auto& tool : tools) {
      Lane& lane = plan.lanes.emplace_back();
      lane.key = {suite.name, "", tool ? std::string(tool->name()) : ""};
      lane.suite = suite;
      lane.tool = tool;
      lane.framework = make_batch_framework(suite, plan.base);
      lane.environment = environment;
      lane.environment["TESTBAY_TOOL"] = lane.key.tool;
      lane.limits = limits_for(options, tool.get());
      lane.isolation = options.isolation.value_or(Isolation::reuse);
      lane.devices.resize(plan.devices.size());
      std::iota(lane.devices.begin(), lane.devices.end(), 0);
      if (!lane.framework) {
        lane.python = find_python(options, environment);
        lane.environment.emplace("PYTHONHASHSEED", hash_seed);
      }
      look_past_scripts(lane, plan.base);
    }
  }
  note_inherited_selection(environment, plan);
  return plan;
}

}  // namespace testbay
