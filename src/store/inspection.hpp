// All that a journal has on one test.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "store/record.hpp"

namespace testbay {

struct Inspection {
  Result result;
  std::optional<Reproduction> command;  // empty if it never began
};

// One for each suite, target and tool, failures first. `id` can be any part of an id that no other has.
// Throws a UsageError if there is no such test.
std::vector<Inspection> inspect(const Record& record, const std::string& id);

}  // namespace testbay
