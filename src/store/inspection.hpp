// Finds one test's results in a run, and the commands that reproduce them, for `testbay show`.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "store/record.hpp"

namespace testbay {

struct Inspection {
  Result result;
  std::optional<Reproduction> command;  // empty if the test never started
};

// One for each suite, target and tool, failures first. `id` can be any part of an id that no other has.
// Throws a UsageError if there is no such test.
std::vector<Inspection> inspect(const Record& record, const std::string& id);

}  // namespace testbay
