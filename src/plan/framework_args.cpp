#include "plan/framework_args.hpp"

#include <algorithm>

#include "model/error.hpp"
#include "text/strings.hpp"
#include "text/units.hpp"

namespace testbay {
namespace {

// Where a run has several frameworks, only one can be meant.
std::string receiver_of(const Plan& plan, const std::string& argument) {
  const auto is_used = [&](const std::string& framework) {
    return std::ranges::any_of(plan.stages, [&](const Stage& stage) {
      const bool has_it = stage.config.suite.framework == framework ||
                          std::ranges::count(stage.parts, framework, &Suite::framework) > 0;
      return has_it && stage.left_out.empty();
    });
  };
  if (argument.starts_with("--gtest_") && is_used("gtest")) return "gtest";
  for (const char* framework : {"pytest", "functions", "ctest", "catch2", "gtest"}) {
    if (is_used(framework)) return framework;
  }
  // A suite that has yet to be built is likelier to be meant than the command that builds it.
  const auto is_unknown = [](const Stage& stage) {
    return stage.left_out.empty() && !stage.has_lanes && stage.parts.empty() &&
           stage.config.suite.framework.empty();
  };
  return std::ranges::any_of(plan.stages, is_unknown) ? "" : "command";
}

// The last value of an option, in any of argparse's forms.
std::optional<std::string> take_option(Names& args, const Names& spellings) {
  std::optional<std::string> value;
  for (auto arg = args.begin(); arg != args.end() && *arg != "--";) {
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
  if (part.framework == "pytest" && !plan.options.marks.empty()) {
    const auto own = take_option(args, {"-m"});  // pytest would heed only the last
    args = args + Names{"-m", own ? "(" + *own + ") and (" + plan.options.marks + ")" : plan.options.marks};
  }
  std::ranges::copy_if(plan.options.framework_args, std::back_inserter(args),
                       [&](const std::string& arg) { return receiver_of(plan, arg) == part.framework; });
  return args;
}

SuiteWideArgs take_suite_wide(Names& args) {
  SuiteWideArgs taken;
  const auto take = [&](const Names& spellings, const auto& use) {
    const auto value = take_option(args, spellings);
    try {
      if (value) use(*value);
    } catch (const UsageError& error) {
      throw UsageError("pytest's " + spellings[0] + ": " + error.what());
    }
  };
  take({"-n", "--numprocesses"}, [&](const std::string& text) { taken.workers = parse_workers(text); });
  take({"--junit-xml", "--junitxml"}, [&](const std::string& text) { taken.junit = text; });
  take({"--timeout"}, [&](const std::string& text) {
    parse_setting(taken.settings, "timeout", parse_duration(text) == 0.0 ? no_timeout : text);
  });
  return taken;
}

}  // namespace testbay
