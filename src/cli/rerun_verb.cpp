// `testbay rerun`: repeats an earlier run's command, without the tests that passed or were skipped.
#include "cli/command_line.hpp"
#include "cli/outputs.hpp"
#include "cli/verbs.hpp"
#include "model/error.hpp"
#include "os/files.hpp"
#include "store/remainder.hpp"
#include "store/run_folder.hpp"

namespace testbay {
namespace {

// Goes to the folder where the run was started. If the run has been copied out of its project, that path is
// taken relative to this project instead.
void enter_starting_folder(const Record& record, const fs::path& base) {
  const auto& start = record.start();
  if (start.directory.empty()) return;  // an early journal does not say
  std::error_code error;
  const bool is_in_original_project =
      fs::equivalent(record.folder().parent_path(), runs_folder_in(start.folder), error);
  const auto folder = (is_in_original_project ? fs::path(start.folder) : base) /
                      fs::path(start.directory).lexically_relative(start.folder);
  fs::current_path(folder, error);
  if (error)
    throw SetupError("run " + start.id + " was started in " + folder.string() + ": " + error.message());
}

int report_nothing_to_rerun(const Record& last, const ReportOptions& reports) {
  Console console = open_console(reports);
  console.line("Nothing to run again: no test of run " + last.start().id + " failed or was left unfinished");
  console.flush();
  Record none(last.folder());
  event::RunStarted start;
  start.id = last.start().id;
  none.apply(std::move(start));
  none.apply(event::RunEnded{last.end().status, 0, ""});
  write_report_files(none, reports);
  return last.end().status;
}

}  // namespace

int rerun_verb(const Options& given) {
  const auto base = find_base(given.config);
  const Record last = Record::from_journal(find_run_folder(base, given.paths.empty() ? "" : given.paths[0]));
  if (is_in_progress(last.folder())) throw SetupError("run " + last.start().id + " is still in progress");
  const auto reports = with_absolute_paths(given.reports);
  if (last.complete() && std::ranges::none_of(last.results(), &Result::is_open))
    return report_nothing_to_rerun(last, reports);

  enter_starting_folder(last, base);
  auto arguments = last.start().arguments;
  constexpr std::string_view no_limit = "--max-fail=0";  // which `run` would refuse
  auto changed = given.changed_flags;
  std::erase(changed, no_limit);
  arguments.insert(std::ranges::find(arguments, "--"), changed.begin(), changed.end());
  Options options = parse_run_arguments(arguments);
  for (const auto& [name, value] : given.own) options.own[name] = value;
  for (const OwnOption& option : load_outline(options.config).options) {
    if (last.start().options.contains(option.name))
      options.own.emplace(option.name, last.start().options.at(option.name));
  }
  if (std::ranges::count(given.changed_flags, no_limit) > 0) options.max_fail = 0;
  options.reports = reports;
  if (const auto history = last.folder() / shared_history_name;
      !options.shard_history.empty() && fs::exists(history))
    options.shard_history = history;
  options.rerun_of = last.start().id;
  options.seed = last.start().seed.value_or(options.seed);
  options.remainder = std::make_shared<const Remainder>(remainder_of(last));
  return run_verb(options);
}

}  // namespace testbay
