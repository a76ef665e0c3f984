// Turns the config's suites, and the paths and ids on the command line, into the suites to run.
#pragma once

#include <functional>
#include <vector>

#include "config/config.hpp"

namespace testbay {

// With no path, the config's suites, or else what the current folder holds. A path inside one of the config's
// suites runs with that suite's settings. Of the other paths, each GoogleTest binary is a suite, and all the
// Python paths together are one.
//
// A suite with several binaries comes back once for each. `find_python` gives the value of {python}.
std::vector<SuiteConfig> select_suites(const Options& options, const Config& config,
                                       const std::function<std::string()>& find_python);

}  // namespace testbay
