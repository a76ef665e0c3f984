// CMake's regular expressions, matched in linear time.
#pragma once

#include <string_view>

namespace testbay {

// Whether the pattern matches part of the text. As in CTest, an invalid pattern matches nothing.
bool cmake_regex_finds(std::string_view pattern, std::string_view text);

}  // namespace testbay
