// Verbs and flags.
#pragma once

#include <string>
#include <vector>

namespace testbay {

// Parses the arguments and runs their verb. Returns the exit status, or throws an Error.
int run_command_line(const std::vector<std::string>& arguments);

}  // namespace testbay
