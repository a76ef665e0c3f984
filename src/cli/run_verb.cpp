// `testbay run`: plan, execute, journal, report.
#include "cli/outputs.hpp"
#include "cli/run_and_report.hpp"
#include "cli/slurm_run.hpp"
#include "cli/verbs.hpp"
#include "cluster/task_files.hpp"
#include "os/files.hpp"
#include "store/shared_history.hpp"

namespace testbay {
namespace {

event::RunStarted describe_plan(const Plan& plan) {
  event::RunStarted start;
  start.devices = plan.devices();
  for (std::size_t stage = whole_run + 1; stage < plan.stages.size(); ++stage) {
    if (plan.stages[stage].left_out != not_asked_for) start.suites.push_back(plan.stages[stage].name());
  }
  for (const Lane& lane : plan.first_lanes) start.lanes.push_back(lane.key);
  return start;
}

event::RunEnded execute(const Plan& plan, Lanes& lanes, const fs::path& folder, Observer& observer) {
  const auto file = history_file_in(plan.base());
  auto [history, warning] = load_run_history(plan.base(), plan.options.shard_history);
  if (!warning.empty()) observer.observe(event::Note{warning});
  auto end = dispatch(plan, lanes, folder, history, observer);
  observer.flush();
  // The next shard has to find its history as this one did.
  if (std::error_code ignored; !fs::equivalent(file, plan.options.shard_history, ignored))
    save_history(history, file);
  return end;
}

}  // namespace

int run_verb(const Options& options) {
  if (!options.shard_history.empty()) load_shared_history(options.shard_history);
  if (options.slurm.tasks > 0) return run_under_slurm(options);
  const Plan plan = make_plan(options, inherited_environment());
  Lanes lanes = plan.first_lanes;
  if (options.task_folder.empty() && options.rerun_of.empty())
    claim_suite_reports(suite_reports(plan, lanes, {}));
  return run_and_report(
      {options, plan.config, describe_plan(plan),
       [&](const Record& record, Observer& observer) {
         auto end = execute(plan, lanes, record.folder(), observer);
         if (!options.task_folder.empty())
           hand_in_suite_reports(suite_reports(plan, lanes, record.left_out()), record.folder());
         return end;
       },
       [&](const Record& record) { return suite_reports(plan, lanes, record.left_out()); }});
}

}  // namespace testbay
