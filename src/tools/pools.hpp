// Some correct tests cannot work once a tool has turned the memory pools off. These are the signs of it.
#pragma once

#include <string_view>
#include <vector>

#include "model/finding.hpp"

namespace testbay {

// An allocation or a free in a CUDA graph's capture, which a pool would have served without the driver.
bool is_allocation_in_capture(const Finding& finding);

// Whether a failure is one that only a pool's absence is known to cause. Never with a finding of another
// cause.
bool shows_missing_pool(const std::vector<Finding>& findings, std::string_view message);

}  // namespace testbay
