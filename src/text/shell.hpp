// Words as a POSIX shell reads and writes them. No shell is run.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace testbay {

// Splits a line at blanks, honouring only quotes and backslashes. Empty if a quote is not closed.
std::optional<std::vector<std::string>> shell_words(std::string_view line);

// As one word, in quotes if it needs them.
std::string shell_quoted(std::string_view word);
std::string shell_line(const std::vector<std::string>& words);

}  // namespace testbay
