// Checks the runner's own assumptions, in release builds too.
//
// A broken one throws, and does not abort. So the run ends as for any other error: its processes are ended,
// its journal is closed, and the results so far are reported.
#pragma once

#include <string>

#include "model/error.hpp"

namespace testbay {

struct BrokenInvariant : Error {
  explicit BrokenInvariant(const std::string& rule)
      : Error(exit_status::setup,
              "this is a bug in testbay, which relies on this rule: " + rule +
                  "\nPlease report it, with the output of the same command under --debug.") {}
};

// `rule` says what must hold, as in "a job finishes once".
inline void invariant(bool holds, const char* rule) {
  if (!holds) throw BrokenInvariant(rule);
}

}  // namespace testbay
