// The rules for a failure that a tool's presence may have caused. They come on top of those in rules.hpp.
//
// A comparison is an attempt with the tool set up otherwise, with another tool, or with none. The other rules
// never see one. One with the pools on can turn a failure into a pass that is partly checked. The others only
// explain a failure. None sets aside a finding, except the failed calls of a graph capture with no pool.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/job.hpp"
#include "verdict/rules.hpp"

namespace testbay {

constexpr bool is_comparison(Purpose purpose) {
  return tool_mode_for(purpose) != ToolMode::usual && purpose != Purpose::traced;
}

struct ToolEvidence {
  std::vector<Attempt> comparisons;
  bool is_affordable = true;  // few comparisons in its lane have been in vain

  std::set<ToolMode> other_tools;  // that it can be run under

  bool any_pass() const;
  // The first; null if there is none.
  const Attempt* find(Purpose purpose) const;
};

// Nothing if that trial has been refused.
inline std::optional<Step> try_if_allowed(const Circumstances& known, Purpose purpose) {
  return known.refused.contains(purpose) ? std::nullopt : std::optional<Step>(step::Try{purpose});
}

// As `next_step`. `id` is the test's.
Step next_step_under_tool(const std::vector<Attempt>& attempts, const Circumstances& circumstances,
                          const ToolEvidence& evidence, const std::string& id);

// racecheck gives host stacks only in a mode that reports each hazard apart, and soon reaches its print
// limit. So a trace adds its stacks to the races that are known, and takes away those that it shows to be no
// test's. Returns false if the attempts have no finding left.
bool apply_race_trace(std::vector<Attempt>& attempts, Attempt& trace);

}  // namespace testbay
