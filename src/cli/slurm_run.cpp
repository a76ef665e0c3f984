#include "cli/slurm_run.hpp"

#include "cli/command_line.hpp"
#include "cli/conduct.hpp"
#include "cli/verbs.hpp"
#include "cluster/supervisor.hpp"
#include "cluster/task_files.hpp"
#include "model/error.hpp"
#include "os/machine.hpp"
#include "store/journal.hpp"
#include "store/remainder.hpp"
#include "store/run_folder.hpp"
#include "text/strings.hpp"

namespace testbay {
namespace {

SuiteReports gather_suite_reports(const fs::path& run) {
  SuiteReports reports;
  std::error_code ignored;
  for (const auto& task : fs::directory_iterator(run / "tasks", ignored)) {
    const auto text = read_file(task.path() / task_file::junit).value_or("");
    const auto fields = split(text, '\0');
    for (std::size_t i = 0; i + 1 < fields.size(); i += 2)
      reports[std::string(fields[i])].emplace(fields[i + 1]);
  }
  return reports;
}

// A copy, since the tasks add to the project's own as they end.
void copy_history(const Options& options, const fs::path& base, const fs::path& run) {
  const auto file = options.shard_history.empty() ? History::file_in(base) : fs::path(options.shard_history);
  write_file(run / shared_history_name, History(file).warning().empty() ? read_file(file).value_or("") : "");
}

Options options_of_task(const std::vector<std::string>& arguments, const fs::path& folder, unsigned index) {
  std::error_code error;
  fs::current_path(arguments[2], error);
  if (error) throw SetupError("cannot go to " + arguments[2] + " on " + host_name() + ": " + error.message());
  Options options = parse_run_arguments({arguments.begin() + 3, arguments.end()});
  options.shard = {index, std::exchange(options.slurm.tasks, 0)};
  options.shard_history = fs::path(arguments[0]) / shared_history_name;
  options.task_folder = folder;
  options.reports = {};
  if (fs::exists(folder / task_file::remainder))
    options.remainder = std::make_shared<const Remainder>(read_remainder(folder / task_file::remainder));
  return options;
}

}  // namespace

int run_under_slurm(const Options& options) {
  const Environment environment = inherited_environment();
  const Slurm slurm(options.slurm.sbatch_args, environment);
  // This machine may have no GPU, and so cannot make the plan. But it can find what is wrong with the config.
  const Config config = load_config(options, environment);
  SuiteReports of_suites;
  for (const Stage& stage : select_stages(options, config)) {
    if (stage.left_out.empty() && !stage.config.suite.junit.empty())
      of_suites[stage.config.suite.junit].insert(stage.name());
  }
  if (options.rerun_of.empty()) claim_suite_reports(of_suites);
  return conduct({options,
                  config,
                  {},
                  [&](const Record& record, Observer& observer) {
                    copy_history(options, config.base, record.folder());
                    return supervise(slurm, options, record, observer);
                  },
                  [](const Record& record) { return gather_suite_reports(record.folder()); }});
}

int task_main(const std::vector<std::string>& arguments) {
  const auto index = lookup(inherited_environment(), "SLURM_ARRAY_TASK_ID").value_or("");
  if (arguments.size() < 4 || !to_number<unsigned>(index))
    throw UsageError("this is for the tasks of --slurm");
  const auto folder = arguments[0] / task_folder(index, arguments[1]);
  try {
    return run_verb(options_of_task(arguments, folder, to_number<unsigned>(index).value_or(0)));
  } catch (const Error& error) {
    // Otherwise it would look killed, and be submitted again.
    if (!read_tail(folder / journal_name, 1).empty()) throw;
    Journal journal(folder);
    journal.append(event::RunStarted{});
    journal.append(event::RunEnded{error.status(), 0, "on " + host_name() + ": " + error.what()});
    journal.flush();
    throw;
  }
}

void hand_in_suite_reports(const SuiteReports& reports, const fs::path& task_folder) {
  std::string text;
  for (const auto& [path, suites] : reports) {
    for (const auto& suite : suites) text.append(path).append(1, '\0').append(suite) += '\0';
  }
  write_file(task_folder / task_file::junit, text);
}

}  // namespace testbay
