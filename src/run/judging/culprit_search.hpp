// Finds which of the tests that ran before a failure bring it about, by asking for replays of parts of them.
// No process, no clock.
//
// One culprit among N costs log2(N) + 2 replays. The test may simply be flaky, so a suspect has to show
// again, and the test has to pass again without it.
#pragma once

#include <optional>
#include <vector>

#include "model/result.hpp"

namespace testbay {

class CulpritSearch {
 public:
  using Tests = std::vector<JobId>;

  // `likely` is a part of `earlier` to try first. If it is `known` to be a culprit, one replay is proof.
  CulpritSearch(Tests earlier, const Tests& likely, bool known);

  // What to run before the test, which can be nothing. Empty once the search is over.
  const std::optional<Tests>& probe() const { return probe_; }
  void observe(bool failed);
  // The fewest after which it has failed so far. Empty if replays have not borne that out.
  const Tests& culprits() const { return shown_; }

 private:
  enum class Phase { likely, known, all, halves, prefixes, joint, confirming, control };

  void ask(Phase phase, Tests tests);
  void end(bool proven);
  void halve();
  void confirm(Tests tests);
  void try_prefix();
  void after_confirming(bool failed);

  Tests earlier_;
  Phase phase_ = Phase::all;
  std::optional<Tests> probe_;
  Tests shown_;
  Tests candidates_;
  // For a failure that takes several tests: those found to be needed, after a prefix of the candidates.
  Tests needed_;
  std::size_t too_short_ = 0;
  unsigned replays_ = 0;
  unsigned confirmations_ = 0;
  bool has_tried_prefixes_ = false;
};

}  // namespace testbay
