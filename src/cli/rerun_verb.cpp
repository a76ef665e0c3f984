// `testbay rerun`: an earlier run's own command, less what that run has settled.
#include "cli/command_line.hpp"
#include "cli/outputs.hpp"
#include "cli/verbs.hpp"
#include "model/error.hpp"
#include "os/files.hpp"
#include "store/remainder.hpp"
#include "store/run_folder.hpp"

namespace testbay {
namespace {

// Where the run was started, or the same place in this project if that has moved or is another machine's.
void go_to_its_folder(const Record& record, const fs::path& base) {
  const auto& start = record.start();
  std::error_code error;
  const bool is_ours = fs::equivalent(record.folder().parent_path(), base / ".testbay/runs", error);
  const auto folder = !is_ours && fs::is_directory(start.directory, error)
                          ? fs::path(start.directory)
                          : base / fs::path(start.directory).lexically_relative(start.folder);
  fs::current_path(folder, error);
  if (error)
    throw SetupError("run " + start.id + " was started in " + folder.string() + ": " + error.message());
}

ReportOptions with_whole_paths(ReportOptions reports) {
  for (std::string* path : {&reports.json, &reports.junit, &reports.html, &reports.sarif}) {
    if (!path->empty() && *path != "-") *path = fs::absolute(*path);
  }
  return reports;
}

int report_nothing(const Record& last, const ReportOptions& reports) {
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
  const auto reports = with_whole_paths(given.reports);
  const auto is_open = [](const Result& result) {
    return result.outcome == Outcome::not_run || (fails_run(result.outcome) && !result.tolerated);
  };
  if (last.complete() && std::ranges::none_of(last.results(), is_open)) return report_nothing(last, reports);

  go_to_its_folder(last, base);
  auto arguments = last.start().arguments;
  arguments.insert(std::ranges::find(arguments, "--"), given.changed_flags.begin(),
                   given.changed_flags.end());
  Options options = parse_run_arguments(arguments);
  for (const auto& [name, value] : given.own) options.own[name] = value;
  for (const OwnOption& option : load_outline(options.config).options) {
    if (last.start().options.contains(option.name))
      options.own.emplace(option.name, last.start().options.at(option.name));
  }
  options.reports = reports;
  options.rerun_of = last.start().id;
  options.remainder = std::make_shared<const Remainder>(remainder_of(last));
  return run_verb(options);
}

}  // namespace testbay
