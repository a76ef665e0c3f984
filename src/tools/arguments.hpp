// Combines a tool's default arguments with the user's.
#pragma once

#include <algorithm>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "text/strings.hpp"

namespace testbay {

inline bool sets_option(const std::vector<std::string>& args, std::string_view option) {
  return std::ranges::any_of(args, [&](const std::string& arg) { return cut(arg, "=").first == option; });
}

// The defaults that the user's arguments do not replace, then the user's.
inline std::vector<std::string> with_defaults(std::vector<std::string> defaults,
                                              const std::vector<std::string>& args) {
  std::erase_if(defaults, [&](const std::string& arg) { return sets_option(args, cut(arg, "=").first); });
  defaults.insert(defaults.end(), args.begin(), args.end());
  return defaults;
}

// Both tools expand % in this option, and without the other would exit with 0 on findings.
inline std::string log_file_option(const std::filesystem::path& log) {
  if (log.empty()) return "--error-exitcode=1";
  return "--log-file=" + replace_all(log.native(), "%", "%%");
}

}  // namespace testbay
