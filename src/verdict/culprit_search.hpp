// Finds which of the tests that ran before a failure bring it about, by asking for replays of parts of them.
// No process, no clock.
//
// The replays of one round run side by side. With W of them in a round, one culprit among N tests costs
// log(N) / log(W + 1) + 2 rounds. The test may simply be flaky, so a suspect has to make it fail again, and
// the test has to pass again without the suspect.
#pragma once

#include <vector>

#include "model/result.hpp"

namespace testbay {

class CulpritSearch {
 public:
  using Tests = std::vector<JobId>;

  // `likely` is a part of `earlier` to try first. If it is `known` to be a culprit, one replay is proof.
  CulpritSearch(Tests earlier, const Tests& likely, bool known, unsigned width);

  // For each replay of the round, what to run before the test, which can be nothing. Empty once the search is
  // over.
  const std::vector<Tests>& probes() const { return probes_; }
  // Whether the test has failed after each of the probes.
  void observe(const std::vector<bool>& failures);
  // The fewest after which it has failed so far. Empty if replays have not borne that out.
  const Tests& culprits() const { return shown_; }

 private:
  enum class Phase { likely, known, all, parts, prefixes, joint, confirming, control };

  void ask(Phase phase, Tests tests);
  void end(bool proven);
  void narrow();
  void confirm(Tests tests);
  void try_prefix();
  void after_confirming(bool failed);

  Tests earlier_;
  Phase phase_ = Phase::all;
  unsigned width_;
  std::vector<Tests> probes_;
  Tests shown_;
  Tests candidates_;
  // For a failure that takes several tests: those found to be needed, after a prefix of the candidates.
  Tests needed_;
  std::size_t too_short_ = 0;
  unsigned halvings_ = 0;  // how far the search has gone, in replays of a search of width 1
  unsigned confirmations_ = 0;
  bool has_tried_prefixes_ = false;
};

}  // namespace testbay
