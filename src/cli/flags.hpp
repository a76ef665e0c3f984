// The built-in flags, in the groups that verbs share.
#pragma once

#include "config/options.hpp"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace testbay {

void add_config_flag(CLI::App& app, Options& options);
void add_device_flags(CLI::App& app, Options& options);
// All that decides what runs and how, which `list` takes too.
void add_selection_flags(CLI::App& app, Options& options);
void add_run_flags(CLI::App& app, Options& options);
void add_changed_flags(CLI::App& app, Options& options);
void add_rule_flags(CLI::App& app, compare::Rule& rule);

// Each has the flags of the one before it too.
void add_output_flags(CLI::App& app, ReportOptions& reports);
void add_report_flags(CLI::App& app, ReportOptions& reports);
void add_progress_flags(CLI::App& app, ReportOptions& reports);

}  // namespace testbay
