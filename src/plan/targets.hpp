// Which devices a run may use, and how each suite is spread over them.
#pragma once

#include "plan/plan.hpp"

namespace testbay {

struct Target {
  std::string name;  // empty for any device
  std::vector<std::size_t> devices;
  std::optional<std::size_t> anchor;
};

// Fills in the plan's machine, by --devices and --arch.
void choose_devices(Plan& plan, const Environment& environment);

// Empty to run on the CPU. Notes each device that the suite's build does not support.
std::vector<std::size_t> devices_for(const Plan& plan, const Lane& lane, Names& notes);

std::vector<Target> targets_for(const Plan& plan, const SuiteSettings& settings,
                                const std::vector<std::size_t>& devices);

// Whether the lane's tests, unless they say otherwise, get their GPUs from their launcher and not from us.
bool is_all_remote(const Lane& lane);

bool takes_one_worker(const Plan& plan, const Device& device);

bool runs_on_cpu_by_request(const Options& options);

// Throws the error for `who` needing a GPU in a run that has none.
[[noreturn]] void refuse_without_gpu(const Plan& plan, const std::string& who);

}  // namespace testbay
