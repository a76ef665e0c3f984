// Explains why a script could not be started.
#pragma once

#include <filesystem>
#include <string>

namespace testbay {

// Advice to add to a failed program's message. Empty unless it is a script with CRLF line ends, which put a
// carriage return into the name or the argument of its interpreter.
std::string line_ends_hint(const std::filesystem::path& program);

}  // namespace testbay
