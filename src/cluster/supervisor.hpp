// Submits a run to Slurm as an array job with one shard per task, and merges the tasks' journals.
#pragma once

#include "cluster/slurm.hpp"
#include "config/options.hpp"
#include "run/dispatcher.hpp"
#include "store/record.hpp"

namespace testbay {

// `record` is the one that the observer keeps. Returns when every task has ended.
event::RunEnded supervise(const Slurm& slurm, const Options& options, const Record& record,
                          Observer& observer);

}  // namespace testbay
