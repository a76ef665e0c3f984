#include "plan/framework_args.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "model/error.hpp"
#include "plan/lanes.hpp"
#include "text/strings.hpp"
#include "text/units.hpp"

namespace testbay {
namespace {

// A suite that a rerun leaves out still counts, so that each argument goes where it went in the first run.
bool takes_arguments(const Plan& plan, const Stage& stage) {
  if (plan.options.remainder && plan.options.remainder->settled_suites.contains(stage.name())) return true;
  return stage.left_out.empty() &&
         (has_to_wait(plan, stage) || holds_for_any(stage.config.when, subjects_of(plan, stage)));
}

bool has_framework(const Plan& plan, const std::string& framework) {
  return std::ranges::any_of(plan.stages, [&](const Stage& stage) {
    const bool has_it = stage.config.suite.framework == framework ||
                        std::ranges::count(stage.parts, framework, &Suite::framework) > 0;
    return has_it && takes_arguments(plan, stage);
  });
}

// Where a run has several frameworks, only one can be meant.
std::string receiver_of(const Plan& plan, const std::string& argument) {
  if (argument.starts_with("--gtest_") && has_framework(plan, "gtest")) return "gtest";
  for (const char* framework : {"pytest", "functions", "ctest", "catch2", "gtest"}) {
    if (has_framework(plan, framework)) return framework;
  }
  // A suite that has yet to be built is likelier to be meant than the command that builds it.
  const auto is_unknown = [&](const Stage& stage) {
    return !stage.has_lanes && stage.parts.empty() && stage.config.suite.framework.empty() &&
           takes_arguments(plan, stage);
  };
  return std::ranges::any_of(plan.stages, is_unknown) ? "" : "command";
}

// The last value of an option, in any of argparse's forms.
std::optional<std::string> take_option(Names& args, const Names& spellings) {
  std::optional<std::string> value;
  for (auto arg = args.begin(); arg != args.end() && *arg != "--";) {
    // pytest's short switches can share a dash with it, as in -xm.
    if (const auto letter = arg->find_first_not_of("lqsvx", 1);
        arg->starts_with('-') && letter > 1 && letter != std::string::npos &&
        std::ranges::count(spellings, std::string{'-', (*arg)[letter]}) > 0) {
      const auto option = "-" + arg->substr(letter);
      arg->resize(letter);
      arg = args.insert(arg + 1, option);
    }
    const auto spelling = std::ranges::find_if(spellings, [&](const std::string& flag) {
      return flag.size() == 2 ? arg->starts_with(flag) : cut(*arg, "=").first == flag;
    });
    if (spelling == spellings.end()) {
      ++arg;
      continue;
    }
    const bool is_apart = *arg == *spelling;
    if (is_apart && arg + 1 == args.end()) throw UsageError(*arg + " needs a value");
    value = is_apart ? arg[1] : arg->substr(spelling->size() + ((*arg)[spelling->size()] == '=' ? 1 : 0));
    arg = args.erase(arg, arg + (is_apart ? 2 : 1));
  }
  return value;
}

}  // namespace

Names arguments_of(const Plan& plan, const Stage& stage, const Suite& part,
                   const std::vector<Subject>& subjects) {
  Names args;
  for (const Conditional& some : stage.config.args) {
    if (holds_for_any(some.when, subjects)) args = args + some.entries;
  }
  std::ranges::copy_if(plan.options.framework_args, std::back_inserter(args),
                       [&](const std::string& arg) { return receiver_of(plan, arg) == part.framework; });
  if (const auto& marks = plan.options.marks; part.framework == "pytest" && !marks.empty()) {
    const auto own = take_option(args, {"-m"}).value_or("");  // pytest would heed only the last
    const Names both = {"-m", trim(own).empty() ? marks : "(" + own + ") and (" + marks + ")"};
    args.insert(std::ranges::find(args, "--"), both.begin(), both.end());
  }
  return args;
}

std::string note_on_arguments(const Plan& plan) {
  std::map<std::string, Names> given;
  for (const auto& arg : plan.options.framework_args) given[receiver_of(plan, arg)].push_back(arg);
  if (!plan.options.marks.empty()) given["pytest"] = given["pytest"] + Names{"-m", plan.options.marks};
  const auto is_there = [&](const char* framework) { return has_framework(plan, framework); };
  if (std::ranges::count_if(std::array{"pytest", "functions", "ctest", "catch2", "gtest"}, is_there) < 2)
    return "";
  Names clauses;
  for (const auto& [framework, args] : given)
    clauses.push_back("only " + framework + " gets " + join(args, " "));
  return join(clauses, ", and ");
}

SuiteWideArgs take_suite_wide(const std::string& framework, Names& args) {
  SuiteWideArgs taken;
  const auto take = [&](const Names& spellings, const auto& use) {
    const auto value = take_option(args, spellings);
    try {
      if (value) use(*value);
    } catch (const UsageError& error) {
      throw UsageError(framework + "'s " + spellings[0] + ": " + error.what());
    }
  };
  const bool is_pytest = framework == "pytest";
  if (!is_pytest && framework != "ctest") return taken;
  take(is_pytest ? Names{"-n", "--numprocesses"} : Names{"-j", "--parallel"},
       [&](const std::string& text) { taken.workers = parse_workers(text); });
  if (is_pytest) take({"--junit-xml", "--junitxml"}, [&](const std::string& text) { taken.junit = text; });
  take({"--timeout"}, [&](const std::string& text) {
    parse_setting(taken.settings, "timeout", parse_duration(text) == 0.0 ? no_timeout : text);
  });
  return taken;
}

}  // namespace testbay
