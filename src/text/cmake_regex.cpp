#include "text/cmake_regex.hpp"

#include <re2/re2.h>

#include <string>

namespace testbay {
namespace {

std::string literal(char c) { return RE2::QuoteMeta({&c, 1}); }

// CMake has no counted repeats and no classes such as \d, and within brackets a backslash is itself.
std::string translate(std::string_view pattern) {
  std::string result;
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    const char c = pattern[i];
    if (c == '\\' && i + 1 < pattern.size()) {
      result += literal(pattern[++i]);
    } else if (c == '[') {
      const std::size_t first = i + (pattern.substr(i).starts_with("[^") ? 2 : 1);
      result += pattern.substr(i, first - i);
      for (i = first; i < pattern.size() && (pattern[i] != ']' || i == first); ++i)
        result += pattern[i] == '-' ? "-" : literal(pattern[i]);
      result += pattern.substr(i, 1);
    } else {
      result += c == '{' || c == '}' ? literal(c) : std::string{c};
    }
  }
  return result;
}

}  // namespace

bool cmake_regex_finds(std::string_view pattern, std::string_view text) {
  RE2::Options options(RE2::Latin1);
  options.set_dot_nl(true);
  options.set_log_errors(false);
  return RE2::PartialMatch({text.data(), text.size()}, RE2(translate(pattern), options));
}

}  // namespace testbay
