// Runs a short command before the tests start, and returns its standard output.
#pragma once

#include <string>

#include "os/process.hpp"

namespace testbay {

// Throws a SetupError, which starts with `what`, unless the command exits with 0 in time.
std::string query(Command command, const std::string& what, double timeout);

}  // namespace testbay
