// Combines a tool's default arguments with the user's.
#pragma once

#include <filesystem>
#include <string>

#include "text/strings.hpp"

namespace testbay {

// The defaults that the user's arguments do not replace, then the user's.
inline Names with_defaults(Names defaults, const Names& args) {
  for (const auto& arg : args)
    std::erase_if(defaults, [&](const auto& usual) { return cut(usual, "=").first == cut(arg, "=").first; });
  return std::move(defaults) + args;
}

// Both tools expand % in the log's path. Without a log, the exit status has to report any findings.
inline std::string log_file_option(const std::filesystem::path& log) {
  if (log.empty()) return "--error-exitcode=1";
  return "--log-file=" + replace_all(log.native(), "%", "%%");
}

}  // namespace testbay
