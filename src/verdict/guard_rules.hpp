// The rules by which guard explains a failure, and compute-sanitizer adds the line to a finding of guard's.
// They never turn a failure into a pass. tool_effects.cpp applies them among its own.
#pragma once

#include <optional>
#include <vector>

#include "verdict/tool_effects.hpp"

namespace testbay {

class GuardRules {
 public:
  GuardRules(const std::vector<Attempt>& attempts, const Circumstances& known, const ToolEvidence& evidence)
      : attempts_(attempts), known_(known), evidence_(evidence) {}

  // For a test without a tool that has both failed and passed. Nothing if guard does not explain that.
  std::optional<Step> explain_by_guard() const;
  // For a test that fails under guard with no finding: whether that comes from the poison in fresh memory.
  std::optional<Step> blame_fresh_memory(const Result& failure) const;
  // For one that passes with the pools on, which hand out memory that has been written. Nothing if that is
  // not why.
  std::optional<Step> doubt_pass_with_pools() const;
  // For a result with findings.
  Step add_lines(step::Settle settled) const;

 private:
  const Attempt* traced() const;

  const std::vector<Attempt>& attempts_;
  const Circumstances& known_;
  const ToolEvidence& evidence_;
};

}  // namespace testbay
