// Paths with wildcards: *, ? and [...] within a name, and ** for any number of folders.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace testbay {

// A pattern that matches this path and no other.
std::string as_pattern(std::string_view path);
bool has_wildcard(std::string_view pattern);
// The pattern as a person would write it.
std::string without_escapes(std::string_view pattern);

// The existing paths that match an absolute pattern, sorted. As in a shell, a wildcard skips hidden names.
std::vector<std::filesystem::path> find_paths(const std::string& pattern);

// Whether the path, or a folder that it is in, matches.
bool is_covered_by(const std::filesystem::path& path, const std::string& pattern);

}  // namespace testbay
