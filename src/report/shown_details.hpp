// Remembers what the terminal has printed about one job's failure, so that a later attempt or the verdict can
// be reduced to what is new. It keeps its own copy of those lines, and prints nothing.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "model/result.hpp"

namespace testbay {

class ShownDetails {
 public:
  // Returns what `failure` adds to the earlier ones, which may be nothing. Returns no value if it is the
  // first or a different failure, and so has to be printed in full. Either way it then counts as shown.
  std::optional<std::string> add(const Result& failure);

 private:
  using Lines = std::set<std::string>;

  std::optional<std::size_t> first_message_lines_;
  Lines message_lines_;
  std::map<std::string, Lines> finding_lines_;  // by the finding's key
};

}  // namespace testbay
