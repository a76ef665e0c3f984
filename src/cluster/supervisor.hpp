// Gives a run to Slurm as an array job, a shard for each task, and makes one run of the tasks' journals.
#pragma once

#include "cluster/slurm.hpp"
#include "config/options.hpp"
#include "run/dispatcher.hpp"
#include "store/record.hpp"

namespace testbay {

// `record` is the one that the observer keeps. Returns once Slurm has no task of ours left.
event::RunEnded supervise(const Slurm& slurm, const Options& options, const Record& record,
                          Observer& observer);

}  // namespace testbay
