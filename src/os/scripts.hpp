// What the first line of a script means for starting it.
#pragma once

#include <filesystem>
#include <string>

namespace testbay {

// To add to the message of a program that has failed. Empty unless it is a script with CRLF line ends, whose
// interpreter gets a carriage return in its name or its argument.
std::string line_ends_hint(const std::filesystem::path& program);

}  // namespace testbay
