// Turns the paths and ids on the command line into suites.
#pragma once

#include <filesystem>
#include <vector>

#include "config/options.hpp"
#include "model/suite.hpp"

namespace testbay {

// Each GoogleTest binary is a suite, and all the Python paths together are one.
std::vector<Suite> discover_suites(const Options& options, const std::filesystem::path& base);

}  // namespace testbay
