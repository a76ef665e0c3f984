// Where a verb's reports go.
#pragma once

#include <functional>
#include <vector>

#include "config/options.hpp"
#include "model/error.hpp"
#include "plan/plan.hpp"
#include "report/console.hpp"
#include "report/files.hpp"
#include "store/record.hpp"

namespace testbay {

// Standard output, unless a report is written there.
Console open_console(const ReportOptions& options);

// Throws if it cannot be written. Returns whether it is a plain file, and so can be written twice.
bool empty_report_file(const std::string& path);

// Calls a verb that writes the reports, and sees that they are valid and red if it never gets that far: while
// it runs the files say that it has not ended, and if it throws first they get its error. A file that cannot
// be written is thus known before the run and not after it.
int with_report_files(const ReportOptions& options, const std::function<int()>& verb);

// One that is not ours counts as a failure to set up.
Error as_error(const std::exception& exception);

// What a verb throws if its reports already tell of the error.
struct ReportedError : Error {
  explicit ReportedError(const Error& error) : Error(error) {}
};

SuiteReports suite_reports(const std::vector<Stage>& stages);
SuiteReports suite_reports(const Plan& plan);
// Removes what an earlier run has left, for the suites that may run.
void claim_suite_reports(const SuiteReports& reports);

// Writes the files, then shows the summary, whose reader may be slow, and then tells GitHub.
// Does it all before it throws for a file.
void write_report_files(
    const Record& record, const ReportOptions& options, const SuiteReports& of_suites = {},
    const std::function<void()>& show_summary = [] {});

}  // namespace testbay
