// `testbay report`: reports from journals alone.
#include "cli/outputs.hpp"
#include "cli/verbs.hpp"
#include "config/config.hpp"
#include "model/error.hpp"
#include "os/files.hpp"
#include "report/terminal.hpp"
#include "store/run_folder.hpp"

namespace testbay {

int report_verb(const Options& options) {
  claim_report_files(options.reports);
  const auto base = find_base(options.config);
  const auto load = [&](const std::string& run) { return Record::from_journal(find_run_folder(base, run)); };
  Record record = load(options.paths.empty() ? "" : options.paths.front());
  for (std::size_t i = 1; i < options.paths.size(); ++i) record.merge(load(options.paths[i]));

  Console console = open_console(options.reports);
  Terminal(record, console, options.reports).show_summary(!options.reports.quiet);
  write_report_files(record, options.reports);
  // The signal ended the run, not this command.
  return record.end().status > exit_status::signal_base ? exit_status::failed : record.end().status;
}

}  // namespace testbay
