// Reads compute-sanitizer's log: cuts it into reports, drops follow-on errors, and checks the summary.
#pragma once

#include <cstdint>
#include <memory>

#include "tools/tool.hpp"

namespace testbay {

// The print limit counts the reports of all the processes under one instance of the tool.
std::unique_ptr<LogParser> new_sanitizer_parser(std::uint64_t print_limit);

}  // namespace testbay
