// Runs a short command, and returns its standard output. Once tests are running, call it only in a SideTask.
#pragma once

#include <string>

#include "os/process.hpp"

namespace testbay {

// Throws a SetupError, which starts with `what`, unless the command exits with 0 in time.
std::string query(Command command, const std::string& what, double timeout);

}  // namespace testbay
