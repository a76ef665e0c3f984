// Turns the frameworks' memory pools off, and recognises the failures of correct tests that need them.
#pragma once

#include <string_view>
#include <vector>

#include "model/finding.hpp"
#include "os/environment.hpp"

namespace testbay {

constexpr const char* pools_were_on = "the memory pools were on, and they hide some faults";

// Those of torch and JAX. A Python worker turns CuPy's off itself.
void turn_pools_off(Environment& environment);

// An allocation or a free in a CUDA graph's capture, which a pool would have served without the driver.
bool is_allocation_in_capture(const Finding& finding);

// Whether the failure is known to come from the pools being off. False if any finding has another cause.
bool shows_missing_pool(const std::vector<Finding>& findings, std::string_view message);

}  // namespace testbay
