// `testbay run --slurm`, on both sides: where it is typed, and in each task.
#pragma once

#include <string>
#include <vector>

#include "cli/outputs.hpp"

namespace testbay {

int run_under_slurm(const Options& options);

// Takes what follows `task_argument`.
int task_main(const std::vector<std::string>& arguments);

// For a task, which has only a part of each suite's results.
void hand_in_suite_reports(const SuiteReports& reports, const std::filesystem::path& task_folder);

}  // namespace testbay
