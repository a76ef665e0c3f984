// Parses the command line, and calls the verb that it names.
#pragma once

#include <string>
#include <vector>

#include "config/options.hpp"

namespace testbay {

// Parses the arguments and runs their verb. Returns the exit status, or throws an Error.
int run_command_line(const std::vector<std::string>& arguments);

// Parses an earlier run's arguments again, for `rerun` or a Slurm task. Throws unless their verb is `run`.
Options parse_run_arguments(const std::vector<std::string>& arguments);

}  // namespace testbay
