// Rules that set findings aside.
#pragma once

#include <string>

#include "model/finding.hpp"

namespace testbay {

// Each part that is not empty must match. `kind` and `kernel` are whole patterns, and the others are parts.
struct Suppression {
  std::string kind = {};
  std::string kernel = {};
  std::string library = {};
  std::string file = {};
  std::string message = {};
  std::string reason = {};

  // Never for a tool's own failure to check.
  bool matches(const Finding& finding) const;
  // "kind api-error, library libcublas".
  std::string describe() const;
};

// Throws a UsageError unless some finding could have a kind that the pattern matches.
void check_suppressed_kind(const std::string& pattern);

}  // namespace testbay
