// CTest's command line. The arguments reach only CTest's listing, which ignores most of them in silence. So
// only those are accepted that choose tests, or that ask for what testbay does anyway.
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
