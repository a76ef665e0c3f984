// `testbay doctor`: what is wrong with this machine, and how to fix it.
#include "cli/outputs.hpp"
#include "cli/verbs.hpp"
#include "doctor/doctor.hpp"
#include "doctor/output.hpp"

namespace testbay {

int doctor_verb(const Options& options) {
  empty_report_file(options.reports.json);
  Console console = open_console(options.reports);
  const auto checks =
      run_checks(options, inherited_environment(), [&](const Check& check) { show_check(console, check); });
  show_check_count(console, checks);
  if (!options.reports.json.empty()) write_checks_json(checks, options.reports.json);
  return count_problems(checks) > 0 ? exit_status::setup : exit_status::ok;
}

}  // namespace testbay
