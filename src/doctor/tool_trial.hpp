// Runs a known fault under a tool, wrapped and parsed as in a run, and judges what the tool made of it.
#pragma once

#include <optional>
#include <string>

#include "doctor/probe.hpp"
#include "tools/tool.hpp"

namespace testbay {

struct ToolFailure {
  enum class Kind { blind, broken, slow };
  Kind kind = Kind::broken;
  std::string reason;
};

// Empty if the tool reported the fault, and closed in a way that a run would accept.
std::optional<ToolFailure> try_tool(const Tool& tool, const Probe& probe, const Environment& environment,
                                    double limit);

}  // namespace testbay
