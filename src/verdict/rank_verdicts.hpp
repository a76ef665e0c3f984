// Makes one verdict of what each rank has shown of a test. No process, no clock.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/result.hpp"

namespace testbay {

// One rank's part in one test.
struct RankPart {
  bool has_begun = false;
  bool has_ended = false;  // its outcome can come later
  std::optional<Outcome> outcome;
  double seconds = 0;
  std::string message;
  std::optional<double> failed_at;  // the time of day

  bool has_failed() const { return failed_at.has_value(); }
};

using RankParts = std::vector<RankPart>;

// Those that failed, in the order in which they did, and then the rest.
std::vector<unsigned> in_order_of_failure(const RankParts& parts);

// Any failure fails it, and the first is the one that counts. It is skipped only if every rank has skipped
// it. Each rank must have an outcome, or one must have failed.
Outcome joint_outcome(const RankParts& parts);

// What each says, and what several say alike, once.
std::string joint_message(const RankParts& parts);

// Which ranks were still in the test and which were not, for one that did not end on all.
std::string describe_stragglers(const RankParts& parts);

}  // namespace testbay
