// Recognises the failures of correct tests that need the memory pools, which some tools turn off.
#pragma once

#include <string_view>
#include <vector>

#include "model/finding.hpp"

namespace testbay {

// An allocation or a free in a CUDA graph's capture, which a pool would have served without the driver.
bool is_allocation_in_capture(const Finding& finding);

// Whether the failure is known to come from the pools being off. False if any finding has another cause.
bool shows_missing_pool(const std::vector<Finding>& findings, std::string_view message);

}  // namespace testbay
