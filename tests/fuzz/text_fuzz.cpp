// The small parsers of src/text.
#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "target.hpp"
#include "text/cmake_regex.hpp"
#include "text/lines.hpp"
#include "text/printable.hpp"
#include "text/shell.hpp"
#include "text/strings.hpp"
#include "text/units.hpp"

namespace testbay::fuzz {
namespace {

void check_printable(std::string_view bytes) {
  const auto text = printable(bytes);
  require(is_clean_text(text), "printable gives clean text");
  require(!is_clean_text(bytes) || text == bytes, "printable leaves clean text as it is");
  const auto name = printable_name(bytes);
  require(is_clean_text(name) && !contains(name, "\n"), "a name is one clean line");
  require(name.size() >= bytes.size() && printable_name(name) == name, "a name is escaped whole, and once");
  const auto width = bytes.size() % 50;
  require(is_clean_text(fit(text, width)) && is_clean_text(abridge(text, width)), "no character is split");
  require(abridge(bytes, width).size() <= width + 50, "abridge keeps near its limit");
}

void check_shell(std::string_view line) {
  const auto parts = split(line, '\0');
  const std::vector<std::string> words(parts.begin(), parts.end());
  require(shell_words(shell_line(words)) == words, "any words survive quoting");
  if (const auto read = shell_words(line))
    require(shell_words(shell_line(*read)) == read, "the words of a line survive quoting");
}

void check_units(std::string_view text) {
  if (const auto seconds = parse_duration(text)) {
    require(std::isfinite(*seconds) && *seconds >= 0, "a duration is finite and not negative");
    const double shown = parse_duration(format_duration(*seconds)).value_or(-100);
    require(std::abs(shown - *seconds) <= 60,
            "a duration is shown to the minute, in a form that can be read");
  }
  if (const auto bytes = parse_size(text))
    require(parse_size(std::to_string(*bytes)) == bytes, "a size can be given in bytes");
}

void check_patterns(std::string_view text) {
  const auto pattern = take_until(text, '\n').substr(0, 200);
  const auto subject = take_until(text, '\n');
  if (!contains(pattern + subject, {"\0", 1}) && !contains(pattern, "[")) {
    require(glob_match(pattern, subject) == (::fnmatch(pattern.c_str(), subject.c_str(), FNM_NOESCAPE) == 0),
            "glob_match agrees with fnmatch");
  }
  const bool is_found = cmake_regex_finds(pattern, subject);
  if (pattern.find_first_of("^$.[]*+?|()\\") == std::string::npos)
    require(is_found == contains(subject, pattern), "a regular expression without operators is a substring");
}

void check_lines(std::string_view bytes) {
  const std::size_t longest = take_choice(bytes, 40);
  const std::size_t step = 1 + take_choice(bytes, 40);
  LineSplitter splitter(longest);
  std::vector<std::string> lines;
  for (std::size_t at = 0; at < bytes.size(); at += step)
    splitter.feed(bytes.substr(at, step), [&](std::string_view line) { lines.emplace_back(line); });
  lines.emplace_back(splitter.partial());
  const auto cut_short = [&](std::string_view line) { return line.substr(0, longest); };
  require(std::ranges::equal(lines, split(bytes, '\n'), {}, {}, cut_short),
          "how bytes arrive changes no line");
}

const Target text_target("text", [](std::string_view input) {
  constexpr std::array checks = {check_printable, check_shell, check_units, check_patterns, check_lines};
  const auto check = checks.at(take_choice(input, checks.size()));
  check(input);
});

}  // namespace
}  // namespace testbay::fuzz
