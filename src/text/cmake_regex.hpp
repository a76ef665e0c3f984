// CMake's regular expressions, matched in linear time.
#pragma once

#include <string_view>

namespace testbay {

// Whether the pattern is anywhere in the text. As in CTest, one that is not valid is nowhere.
bool cmake_regex_finds(std::string_view pattern, std::string_view text);

}  // namespace testbay
