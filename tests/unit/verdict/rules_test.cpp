#include "verdict/rules.hpp"

#include <gtest/gtest.h>

#include "verdict/bisect.hpp"

namespace testbay {
namespace {

using enum Outcome;

Attempt among_others(Outcome outcome, bool forked = false, Purpose purpose = Purpose::ordinary) {
  Attempt attempt;
  attempt.outcome = outcome;
  attempt.purpose = purpose;
  attempt.forked = forked;
  attempt.position = 5;
  return attempt;
}

Attempt alone(Outcome outcome, bool forked = false, Purpose purpose = Purpose::alone) {
  Attempt attempt = among_others(outcome, forked, purpose);
  attempt.position = 0;
  return attempt;
}

// The outcome, or "try PURPOSE".
std::string next(const std::vector<Attempt>& attempts, const Circumstances& circumstances = {}) {
  const Step step = next_step(attempts, circumstances);
  if (const auto* trial = std::get_if<step::Try>(&step)) return "try " + std::string(name_of(trial->purpose));
  const auto* settled = std::get_if<step::Settle>(&step);
  const Result result = settled != nullptr ? settled->result : settle_flaky(attempts);
  return std::string(name_of(result.outcome)) + (result.confirmed ? "" : "?");
}

TEST(Verdict, AFailureIsConfirmedAloneWhileThereIsBudget) {
  EXPECT_EQ(next({alone(failed, false, Purpose::ordinary)}), "failed");
  EXPECT_EQ(next({among_others(failed)}), "try alone");
  EXPECT_EQ(next({among_others(failed), alone(crashed)}), "crashed");
  EXPECT_EQ(next({among_others(failed), alone(passed)}), "flaky");
  EXPECT_EQ(next({among_others(failed), alone(skipped)}), "failed?");
  EXPECT_EQ(next({among_others(failed)}, {.refused = {Purpose::alone}}), "failed?");
}

TEST(Verdict, ATimeoutIsRepeatedOnlyIfAForkMayHaveCausedIt) {
  EXPECT_EQ(next({among_others(timeout)}, {.split_from_file = true}), "timeout?");
  EXPECT_EQ(next({among_others(timeout, true)}), "try fresh");
}

TEST(Verdict, OnePassNeverExcusesOneFailure) {
  const Attempt fresh = alone(passed, false, Purpose::fresh);
  EXPECT_EQ(next({among_others(failed, true), fresh}), "try forked");
  EXPECT_EQ(next({among_others(failed, true), fresh, alone(failed, true, Purpose::forked)}), "passed");
  EXPECT_EQ(next({among_others(failed, true), fresh, alone(passed, true, Purpose::forked)}), "flaky");

  const Attempt in_order = among_others(passed, false, Purpose::in_order);
  EXPECT_EQ(next({among_others(failed)}, {.split_from_file = true}), "try in-order");
  EXPECT_EQ(next({among_others(failed), in_order}, {.split_from_file = true}), "try alone");
  EXPECT_EQ(next({among_others(failed), in_order, alone(failed)}, {.split_from_file = true}), "passed");
  EXPECT_EQ(next({among_others(failed), in_order, alone(passed)}, {.split_from_file = true}), "flaky");
}

TEST(Verdict, AFindingStands) {
  EXPECT_EQ(next({among_others(findings)}, {.wants_trace = true}), "try traced");
  EXPECT_EQ(next({among_others(findings), alone(passed, false, Purpose::traced)}, {.wants_trace = true}),
            "findings?");
}

TEST(Verdict, RunningOutOfMemoryBesideOthersIsTriedWithTheDeviceToItself) {
  Attempt crowded = alone(failed, false, Purpose::ordinary);
  crowded.crowded_out = true;
  EXPECT_EQ(next({crowded}), "try exclusive");
  EXPECT_EQ(next({crowded, alone(passed, true, Purpose::exclusive)}), "passed");
  EXPECT_EQ(next({crowded, alone(failed, false, Purpose::exclusive)}), "failed");
  EXPECT_EQ(next({crowded}, {.refused = {Purpose::exclusive}}), "failed?");
}

TEST(Narrow, TheSuspectRunsAloneAndTheRestIsHalved) {
  using Groups = std::vector<std::vector<JobId>>;
  const std::vector<JobId> ran = {1, 2, 3, 4, 5};
  EXPECT_EQ(bisect_batch(ran, 4), (Groups{{5}, {3, 4}, {1, 2}}));
  EXPECT_EQ(bisect_batch(ran, 5), (Groups{{3, 4, 5}, {1, 2}}));
}

}  // namespace
}  // namespace testbay
