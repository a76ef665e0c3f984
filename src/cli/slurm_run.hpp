// `testbay run --slurm`, on both sides: where it is typed, and in each task.
#pragma once

#include <string>
#include <vector>

#include "config/options.hpp"

namespace testbay {

int run_under_slurm(const Options& options);

// Takes what follows `task_argument`.
int task_main(const std::vector<std::string>& arguments);

}  // namespace testbay
