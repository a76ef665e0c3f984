// `testbay show`: prints everything that a run recorded about one test.
#include "cli/outputs.hpp"
#include "cli/verbs.hpp"
#include "model/error.hpp"
#include "report/show.hpp"
#include "store/run_folder.hpp"

namespace testbay {

int show_verb(const Options& options) {
  const auto folder =
      find_run_folder(find_base(options.config), options.paths.size() > 1 ? options.paths[1] : "");
  const Record record = Record::from_journal(folder);
  const auto inspections = inspect(record, options.paths.at(0));
  Console console = open_console(options.reports);
  if (options.command_only) {
    const auto& [result, command] = inspections.at(0);
    if (!command)
      throw SetupError("run " + record.start().id + " has no attempt of " + result.id +
                       " to take a command from");
    console.exact_line(as_shell_command(*command));
  }
  for (std::size_t i = 0; i < inspections.size() && !options.command_only; ++i) {
    if (i > 0) console.line("\n");
    show_inspection(inspections[i], record, console);
  }
  console.flush();
  if (!options.reports.json.empty()) write_inspections_json(inspections, options.reports.json);
  return exit_status::ok;
}

}  // namespace testbay
