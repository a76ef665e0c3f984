// The frameworks that a flag or a config can name. frameworks/framework.cpp maps each name to its adapter.
#pragma once

#include <algorithm>
#include <array>

#include "model/error.hpp"
#include "text/strings.hpp"

namespace testbay {

inline constexpr auto known_frameworks =
    std::to_array<std::string_view>({"gtest", "catch2", "ctest", "command", "pytest", "functions"});

// Returns the name as the list spells it. Throws a UsageError for an unknown name.
inline std::string resolve_framework_name(std::string_view name) {
  auto resolved = replace_all(lower(name), "googletest", "gtest");
  if (std::ranges::count(known_frameworks, resolved) > 0) return resolved;
  throw UsageError("unknown framework '" + std::string(name) + "'" +
                   suggest(name, Names(known_frameworks.begin(), known_frameworks.end())));
}

}  // namespace testbay
