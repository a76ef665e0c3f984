#include "verdict/rounds.hpp"

#include <algorithm>

namespace testbay {
namespace {

int weight_of(const Result& result) {
  if (result.outcome == Outcome::findings) return 5;
  if (fails_run(result.outcome)) return result.tolerated ? 3 : 4;
  if (result.outcome == Outcome::not_run) return 2;  // passes prove less than was asked for
  return result.outcome == Outcome::skipped ? 0 : 1;
}

}  // namespace

void Rounds::add(Result round) {
  counts_.runs += round.outcome == Outcome::not_run ? 0 : 1;
  counts_.failures += fails_run(round.outcome) ? 1 : 0;
  has_failed_ = has_failed_ || round.has_failed();
  std::ranges::move(std::exchange(round.attempts, {}), std::back_inserter(attempts_));
  if (ended_++ == 0 || weight_of(round) > weight_of(telling_)) telling_ = std::move(round);
}

Result Rounds::take_result() {
  Result result = std::move(telling_);
  result.repeats = counts_;
  result.attempts = std::move(attempts_);
  std::ranges::stable_sort(result.attempts, {}, &Attempt::at);
  const bool has_cause = result.outcome == Outcome::findings || result.outcome == Outcome::order_dependent;
  if (counts_.failures > 0 && counts_.failures < counts_.runs && !has_cause) {
    result.outcome = Outcome::flaky;
    result.confirmed = true;
  }
  return result;
}

}  // namespace testbay
