// CTest's command line. Only its listing gets the arguments, and CTest ignores those that it does not know.
// So each has to choose tests, or ask for what testbay does anyway.
#pragma once

#include "text/strings.hpp"

namespace testbay {

struct CtestOptions {
  Names selection;            // for the listing, each value as an argument of its own
  std::string configuration;  // -C
};

// Throws a UsageError for an argument that would have no effect.
CtestOptions parse_ctest_options(const Names& args);

}  // namespace testbay
