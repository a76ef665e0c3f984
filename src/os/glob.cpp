#include "os/glob.hpp"

#include <fnmatch.h>

#include <set>

#include "os/files.hpp"
#include "text/strings.hpp"

namespace testbay {
namespace {

constexpr std::string_view wildcards = "*?[";

void add_matches(const fs::path& folder, const std::string& part, std::set<fs::path>& found) {
  std::error_code error;
  std::error_code ignored;
  if (!has_wildcard(part)) {
    if (const auto path = folder / without_escapes(part); fs::exists(path, ignored)) found.insert(path);
    return;
  }
  if (part == "**" && !found.insert(folder).second) return;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    if (::fnmatch(part.c_str(), entry->path().filename().c_str(), FNM_PERIOD) != 0) continue;
    if (part != "**") {
      found.insert(entry->path());
    } else if (fs::is_directory(entry->symlink_status(ignored))) {
      add_matches(entry->path(), part, found);
    }
  }
}

}  // namespace

std::string as_pattern(std::string_view path) {
  std::string pattern;
  for (const char c : path) {
    if (c == '\\' || contains(wildcards, {&c, 1})) pattern += '\\';
    pattern += c;
  }
  return pattern;
}

bool has_wildcard(std::string_view pattern) {
  for (std::size_t i = 0; i < pattern.size(); i += pattern[i] == '\\' ? 2 : 1) {
    if (contains(wildcards, pattern.substr(i, 1))) return true;
  }
  return false;
}

std::string without_escapes(std::string_view pattern) {
  std::string text;
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    if (pattern[i] == '\\' && i + 1 < pattern.size()) ++i;
    text += pattern[i];
  }
  return text;
}

std::vector<fs::path> find_paths(const std::string& pattern) {
  std::set<fs::path> found = {"/"};
  for (const auto part : split(pattern, '/')) {
    if (part.empty()) continue;
    for (const auto& folder : std::exchange(found, {})) add_matches(folder, std::string(part), found);
  }
  return {found.begin(), found.end()};
}

bool is_covered_by(const fs::path& path, const std::string& pattern) {
  const std::string normal = path.lexically_normal();
  const auto names = split(normal, '/');
  std::set<std::size_t> matched = {0};  // how many of the names the parts so far can stand for
  for (const auto part : split(pattern.ends_with('/') ? cut_last(pattern, "/").first : pattern, '/')) {
    for (const auto count : std::exchange(matched, {})) {
      for (auto more = count; part == "**" && more <= names.size(); ++more) matched.insert(more);
      if (count < names.size() &&
          ::fnmatch(std::string(part).c_str(), std::string(names[count]).c_str(), 0) == 0)
        matched.insert(count + 1);
    }
  }
  return !matched.empty();
}

}  // namespace testbay
