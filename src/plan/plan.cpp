#include "plan/plan.hpp"

#include <algorithm>

#include "model/error.hpp"
#include "os/files.hpp"
#include "os/glob.hpp"
#include "os/machine.hpp"
#include "plan/framework_args.hpp"
#include "plan/lanes.hpp"
#include "plan/targets.hpp"
#include "text/strings.hpp"

namespace testbay {
namespace {

// Before any lane is made, since the frameworks of all the suites decide who gets which argument.
void look_ahead(Plan& plan, Stage& stage) {
  const auto subjects = subjects_of(plan, stage);
  if (!stage.left_out.empty() || !holds_for_any(stage.config.when, subjects)) return;
  stage.advisory = holds_for_all(stage.config.advisory, subjects);
  try {
    check_paths(plan, stage);
  } catch (const SetupError& error) {
    if (!stage.advisory) throw;
    stage.left_out = error.what();
    return;
  }
  try {
    find_parts(stage, plan.base());
  } catch (const SetupError&) {
    if (!has_to_wait(plan, stage) && !stage.advisory) throw;
  }
}

unsigned workers_wanted(const Plan& plan, const Stage& stage) {
  auto workers = stage.config.scope.workers;
  for (const Suite& part : stage.parts) {
    auto args = arguments_of(plan, stage, part, subjects_of(plan, stage));
    if (const auto asked = take_suite_wide(part.framework, args).workers) workers = asked;
  }
  return workers.value_or(0);
}

// Not in a shard, which has to divide the same tests as the others did.
void leave_out_settled_suites(Plan& plan) {
  if (!plan.options.remainder || plan.options.shard) return;
  for (std::size_t index = whole_run + 1; index < plan.stages.size(); ++index) {
    Stage& stage = plan.stages[index];
    if (!plan.options.remainder->settled_suites.contains(stage.name())) continue;
    stage.left_out = "it has nothing to run again";
    try {
      // Its frameworks still decide who gets which argument.
      if (!plan.options.framework_args.empty()) find_parts(stage, plan.base());
    } catch (const SetupError&) {
      continue;  // its files need not be there any more
    }
  }
}

void check_flags(Plan& plan) {
  const auto uses = [&](const char* framework) {
    return std::ranges::any_of(plan.stages, [&](const Stage& stage) {
      return std::ranges::count(stage.parts, framework, &Suite::framework) > 0;
    });
  };
  const bool is_all_known = std::ranges::all_of(
      plan.stages, [](const Stage& stage) { return stage.has_lanes || !stage.left_out.empty(); });
  const bool any_tool =
      std::ranges::any_of(plan.lanes, [](const Lane& lane) { return lane.tool != nullptr; });
  if (plan.options.remainder) return;  // the suites that they are for may be settled
  if (!plan.options.tool_args.empty() && is_all_known && !any_tool)
    throw UsageError("--tool-arg needs a tool; add --tools");
  if (!plan.options.marks.empty() && is_all_known && !uses("pytest"))
    throw UsageError(
        "-m is for pytest's marks, and no pytest suite runs; labels and tags are chosen with -k 'tag(NAME)'");
  if (auto note = note_on_arguments(plan); !note.empty()) plan.notes.push_back(std::move(note));
}

}  // namespace

bool holds_for_any(const Filter& condition, const std::vector<Subject>& subjects) {
  return std::ranges::any_of(subjects, [&](const Subject& subject) { return condition.matches(subject); });
}

bool holds_for_all(const Filter& condition, const std::vector<Subject>& subjects) {
  return std::ranges::all_of(subjects, [&](const Subject& subject) { return condition.matches(subject); });
}

void check_paths(Plan& plan, Stage& stage) {
  for (const PathCheck& check : std::exchange(stage.config.hooks.checks, {})) {
    if (!find_paths(check.pattern).empty()) continue;
    const auto text = check.position + ": " +
                      (has_wildcard(check.pattern) ? "nothing matches " : "cannot find ") +
                      without_escapes(check.pattern) + (check.hint.empty() ? "" : "\n  " + check.hint);
    if (check.must) throw SetupError(text);
    plan.notes.push_back(text);
  }
}

bool has_to_wait(const Plan& plan, const Stage& stage) {
  return !stage.after.empty() || !stage.config.hooks.setup.empty() || !plan.config.hooks.setup.empty();
}

void apply_condition(const Plan& plan, Stage& stage) {
  if (!stage.left_out.empty() || stage.has_lanes) return;
  if (!holds_for_any(stage.config.when, subjects_of(plan, stage)))
    stage.left_out = "when = " + stage.config.when.text() + " does not hold";
}

Plan make_plan(const Options& options, const Environment& environment) {
  Plan plan;
  plan.options = options;
  plan.environment = environment;
  plan.config = load_config(options, environment);
  plan.filter = Filter(options.filter, plan.config.variables);
  plan.cores = usable_cores(system_root(environment));
  plan.stages = select_stages(options, plan.config);
  plan.stages[whole_run].has_lanes = true;
  leave_out_settled_suites(plan);
  check_paths(plan, plan.stages[whole_run]);
  choose_devices(plan, environment);

  for (std::size_t index = whole_run + 1; index < plan.stages.size(); ++index)
    look_ahead(plan, plan.stages[index]);
  for (const Stage& stage : plan.stages)
    plan.most_workers = std::max(plan.most_workers, workers_wanted(plan, stage));
  plan.most_slots = options.jobs.value_or(std::max(plan.cores, plan.most_workers));
  for (std::size_t index = whole_run + 1; index < plan.stages.size(); ++index) {
    Stage& stage = plan.stages[index];
    if (has_to_wait(plan, stage) || stage.advisory) continue;
    apply_condition(plan, stage);
    if (stage.left_out.empty()) add_lanes_of(plan, index);
  }
  check_flags(plan);
  return plan;
}

}  // namespace testbay
