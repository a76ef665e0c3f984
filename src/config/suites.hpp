// Reads the [[suite]] tables of a config.
#pragma once

#include "config/config.hpp"

namespace testbay {

// Each comes after those that it waits for, and otherwise in the file's order.
std::vector<SuiteConfig> read_suites(const Table& top, const Scope& outer, const std::string& python,
                                     const Environment& environment);

}  // namespace testbay
