// Turns the bytes that tests print into text that is safe in JSON, XML and a terminal.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace testbay {

// Valid UTF-8 that XML 1.0 accepts. Colour codes are dropped. Other control characters than newline and
// tab, and bytes that are not UTF-8, are written as \xNN.
std::string printable(std::string_view bytes);

// As `printable`, but escapes newlines, tabs and colour codes too. So different names stay different, unless
// one contains the literal \xNN that the other is given.
std::string printable_name(std::string_view bytes);

// At most about `limit` bytes: the start and the end, with a line between that says how much is missing.
std::string abridge(std::string_view text, std::size_t limit);

// The first `width` characters of valid UTF-8, ending in an ellipsis if there were more.
std::string fit(std::string_view text, std::size_t width);

}  // namespace testbay
