// What `ctest --show-only=json-v1` says of each test.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "frameworks/command_run.hpp"
#include "text/strings.hpp"

namespace testbay {

struct CtestEntry {
  std::string name;
  Invocation invocation;  // with no argv if CTest has not found the program
  PassRules rules;
  Names labels;
  std::optional<double> timeout;
  bool disabled = false;
  bool serial = false;
  Names depends;
  Names locks;
  Names sets_up;
  Names cleans_up;
  Names fixtures;
  unsigned gpus = 0;
  bool wants_whole_gpu = false;
};

// Throws a SetupError if the text is no such listing.
std::vector<CtestEntry> parse_ctest_listing(std::string_view text);

}  // namespace testbay
