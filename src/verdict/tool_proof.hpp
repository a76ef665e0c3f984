// Decides what a tool's silence has proven. A test without findings is clean only if the tool then closes in
// good order, so until then its pass is provisional.
#pragma once

#include <cstdint>
#include <set>

#include "model/job.hpp"
#include "tools/tool.hpp"

namespace testbay {

// How one instance of a tool has ended.
struct ToolEnd {
  Closing closing;
  bool is_explained = false;  // if it closed badly, a test or the runner is known to be the cause
  std::uint64_t print_limit = 0;
};

struct ProofRuling {
  std::uint64_t higher_print_limit = 0;  // for the lane's next instances; 0 to leave it
  bool blames_suite = false;
  Sequence again;
  Sequence unproven;  // for the second time, which makes each an error
};

class ToolProof {
 public:
  // `any_trial_passed`: a verdict has relied on this instance already. The passes count if, and only if, the
  // closing `proves` them.
  ProofRuling rule_on(const ToolEnd& end, const Sequence& provisional, bool any_trial_passed) {
    // Each time that suppressed findings use the print limit up, it grows by this factor, up to the highest.
    constexpr std::uint64_t growth = 100;
    constexpr std::uint64_t highest = 1'000'000;
    ProofRuling ruling;
    if (end.closing.proves()) return ruling;
    if (end.closing.state == Closing::State::print_limit_reached && end.print_limit < highest)
      ruling.higher_print_limit = end.print_limit * growth;
    // A summary that disagrees has counted errors that were never shown.
    ruling.blames_suite =
        !end.is_explained && (end.closing.state == Closing::State::disagrees || any_trial_passed);
    for (const JobId job : provisional) {
      const bool may_run_again =
          end.is_explained || ruling.higher_print_limit > 0 || unproven_once_.insert(job).second;
      (may_run_again ? ruling.again : ruling.unproven).push_back(job);
    }
    return ruling;
  }

 private:
  std::set<JobId> unproven_once_;
};

}  // namespace testbay
