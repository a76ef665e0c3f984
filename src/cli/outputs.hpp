// Where a verb's reports go.
#pragma once

#include <vector>

#include "config/options.hpp"
#include "plan/plan.hpp"
#include "report/console.hpp"
#include "report/files.hpp"
#include "store/record.hpp"

namespace testbay {

// Standard output, unless a report is written there.
Console open_console(const ReportOptions& options);

// Empties the report files, so that one that cannot be written is known before the run and not after it,
// and so that a killed run leaves no earlier run's report in their place.
void claim_report_files(const ReportOptions& options);

SuiteReports suite_reports(const std::vector<Stage>& stages);
SuiteReports suite_reports(const Plan& plan);
// Removes what an earlier run has left, for the suites that may run.
void claim_suite_reports(const SuiteReports& reports);

// Tries every file before it throws for one.
void write_report_files(const Record& record, const ReportOptions& options,
                        const SuiteReports& of_suites = {});

}  // namespace testbay
