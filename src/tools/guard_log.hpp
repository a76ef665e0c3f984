// Reads what guard's library writes: see docs/guard-internals.md.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string_view>

#include "tools/tool.hpp"

namespace testbay {

std::unique_ptr<LogParser> new_guard_parser(const ToolUse& use);

// Of the library beside compute-sanitizer. Returns nothing for its other lines.
std::optional<Finding> finding_in_note(std::string_view line);

// Where a program under compute-sanitizer has made its allocations, as the library beside it tells.
class AllocationPlaces {
 public:
  void read_line(std::string_view line);
  // Adds the size and the place of the allocation at this address.
  void describe(std::uint64_t address, Finding& finding) const;

 private:
  struct Place {
    std::uint64_t size = 0;
    std::vector<Frame> stack;
  };

  std::map<std::uint64_t, Place> places_;
  bool can_tell_ = false;  // in a traced run
};

}  // namespace testbay
