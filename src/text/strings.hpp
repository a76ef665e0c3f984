// Small operations on strings.
#pragma once

#include <charconv>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace testbay {

using Names = std::vector<std::string>;

Names operator+(Names names, const Names& more);

std::string_view trim(std::string_view text);
std::string lower(std::string_view text);
std::vector<std::string_view> split(std::string_view text, char separator);
// The trimmed, non-empty entries of a comma-separated list.
std::vector<std::string> split_list(std::string_view text);
std::string join(const std::vector<std::string>& parts, std::string_view separator);
std::string replace_all(std::string_view text, std::string_view from, std::string_view to);

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> prefixes);
bool contains_any(std::string_view text, std::initializer_list<std::string_view> parts);

// Removes the prefix if the text has it.
bool consume(std::string_view& text, std::string_view prefix);
// The text before and after the first separator. Without one, all of it is before.
std::pair<std::string_view, std::string_view> cut(std::string_view text, std::string_view separator);
std::pair<std::string_view, std::string_view> cut_last(std::string_view text, std::string_view separator);
inline std::string_view first_line(std::string_view text) { return cut(text, "\n").first; }
inline std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

// Whether the text contains a traceback, in Python's format or in pytest's.
inline bool is_python_traceback(std::string_view text) {
  return contains(text, "\nE ") || contains(text, "Traceback (most recent");
}

template <class Number>
std::optional<Number> to_number(std::string_view text) {
  Number value{};
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  if (error != std::errc() || stop != end) return std::nullopt;
  return value;
}

// The number at the start of the text, which may have thousands separators; 0 if there is none.
// One that is too large gives the largest.
std::uint64_t leading_count(std::string_view text);
// The same on every machine and in every release.
std::uint64_t stable_hash(std::string_view text);

// Matches the whole text against a pattern with `*` and `?`.
bool glob_match(std::string_view pattern, std::string_view text);

// "1 test", "2 tests".
std::string plural(std::uint64_t count, std::string_view noun);

// "rank 1", "ranks 0-3, 7", for numbers in ascending order.
std::string numbered(std::string_view noun, const std::vector<unsigned>& numbers);

// "; did you mean 'x'?" if a candidate is close to the word, otherwise the list of candidates.
std::string suggest(std::string_view word, const std::vector<std::string>& candidates);

}  // namespace testbay
