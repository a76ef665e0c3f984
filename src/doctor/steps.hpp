// The doctor's steps, each in a file of its own, and what the earlier ones leave for the later.
#pragma once

#include <algorithm>
#include <vector>

#include "doctor/check.hpp"
#include "plan/lanes.hpp"
#include "plan/plan.hpp"

namespace testbay {

struct Examination {
  Plan plan;                    // its options, environment, config and machine; it has no stages
  std::vector<Device> working;  // the NVIDIA GPUs that have run a clean kernel
  CheckSink tell;

  Environment environment_of(const Scope& scope) const { return changed(plan.environment, scope.env); }

  // In seconds: what a run gives a worker to start, but no longer than someone would sit and wait.
  double time_limit(double factor = 1) const {
    return std::min(60.0, limits_for(plan.options, plan.config.scope.settings).startup * factor);
  }
};

// Fills in the plan's config, with the defaults if the file does not load.
void check_config(Examination& exam);
void check_folders(Examination& exam);
// Fills in the plan's machine.
void check_devices(Examination& exam);
void check_amd_access(Examination& exam);
// Fills in the working GPUs.
void check_kernels(Examination& exam);
void check_tools(Examination& exam);
void check_pythons(Examination& exam);
void check_launchers(Examination& exam);

}  // namespace testbay
