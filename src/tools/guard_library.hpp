// Loads guard's library into a command. guard/ has its source, and the build embeds it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

#include "os/environment.hpp"
#include "tools/tool.hpp"

namespace testbay {

// See guard/core/settings.hpp.
struct GuardSettings {
  std::filesystem::path log;
  bool is_beside_sanitizer = false;
  std::uint64_t padding = 0;
  bool is_traced = false;
  bool zeroes = false;
  bool pools_are_off = false;
  std::optional<std::uint64_t> alignment = {};
  std::optional<std::uint64_t> budget = {};
};

// Writes the library into the use's own folder unless it is there already. It stays, for repro commands.
void preload_guard(Environment& environment, const ToolUse& use, const GuardSettings& settings);

}  // namespace testbay
