// Verbs and flags.
#pragma once

#include <string>
#include <vector>

#include "config/options.hpp"

namespace testbay {

// Parses the arguments and runs their verb. Returns the exit status, or throws an Error.
int run_command_line(const std::vector<std::string>& arguments);

// For the arguments with which a run has been started.
Options parse_run_arguments(const std::vector<std::string>& arguments);

}  // namespace testbay
