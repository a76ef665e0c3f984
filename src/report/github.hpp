// The annotations and the job summary of GitHub Actions. See docs/reports.md.
#pragma once

#include "os/environment.hpp"
#include "report/console.hpp"
#include "store/record.hpp"

namespace testbay {

// Prints the annotations and appends the job summary, if the environment is that of GitHub Actions.
void report_to_github(const Record& record, const Environment& environment, Console& console);

}  // namespace testbay
