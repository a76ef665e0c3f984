// `testbay report`: makes reports from the journals of earlier runs.
#include "cli/outputs.hpp"
#include "cli/verbs.hpp"
#include "config/config.hpp"
#include "model/error.hpp"
#include "os/files.hpp"
#include "report/terminal.hpp"
#include "store/merge.hpp"
#include "store/run_folder.hpp"
#include "store/shared_history.hpp"

namespace testbay {

int report_verb(const Options& options) {
  const auto base = find_base(options.config);
  std::vector<Record> runs;
  std::set<fs::path> seen;
  for (const auto& run : options.paths.empty() ? Names{""} : options.paths) {
    for (const auto& folder : find_run_folders(base, run)) {
      if (seen.insert(folder).second) runs.push_back(Record::from_journal(folder));
    }
  }
  const Record record = merge_runs(std::move(runs));

  Console console = open_console(options.reports);
  write_report_files(record, options.reports, {}, [&] {
    Terminal(record, console, options.reports).show_summary(!options.reports.quiet);
  });
  try {
    if (!options.save_history.empty()) save_shared_history(record, options.save_history);
  } catch (const Error& error) {
    throw ReportedError(error);
  }
  // A signal's status becomes a plain failure, because the signal ended the run and not this command.
  return record.end().status > exit_status::signal_base ? exit_status::failed : record.end().status;
}

}  // namespace testbay
