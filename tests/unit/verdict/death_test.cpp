#include "verdict/death.hpp"

#include <gtest/gtest.h>

#include "verdict/tool_proof.hpp"

namespace testbay {
namespace {

TEST(Death, NoDeathIsAPassAndOnlyTheRunnersOwnDoingIsNoFailure) {
  using Kind = Death::Kind;
  for (const Kind kind : {Kind::killed, Kind::exited, Kind::tool_ended, Kind::wrong_launch}) {
    EXPECT_TRUE(fails_run(classify_death({kind, "it ended"}).outcome));
    EXPECT_EQ(classify_death({kind, "it ended", StopCause::timeout}).outcome, Outcome::timeout);
    EXPECT_EQ(classify_death({kind, "it ended", StopCause::interrupt}).outcome, Outcome::not_run);
  }
}

TEST(Death, AnExitWithStatus0IsACrashAndAToolsEndIsAnError) {
  const auto exited =
      classify_death({kind_of_death(ProcessEnd{ProcessEnd::How::exited, 0}), "it exited with status 0"});
  EXPECT_EQ(exited.outcome, Outcome::crashed);
  EXPECT_EQ(exited.message, "exited early: it exited with status 0 during the test");
  EXPECT_EQ(classify_death({kind_of_death(std::nullopt), "memcheck was killed"}).outcome, Outcome::error);
}

TEST(ToolProof, PassesUnderAToolThatDidNotFinishRunAgainOnce) {
  ToolProof proof;
  const ToolEnd unfinished{{Closing::State::unfinished, "no summary"}};
  EXPECT_EQ(proof.rule_on(unfinished, {1, 2}, false).again, (Sequence{1, 2}));
  const ProofRuling second = proof.rule_on(unfinished, {2, 3}, false);
  EXPECT_EQ(second.unproven, Sequence{2});
  EXPECT_EQ(second.again, Sequence{3});
  EXPECT_FALSE(second.blames_suite);
}

TEST(ToolProof, TheSuiteFailsIfErrorsWentUnseenOrAVerdictHasReliedOnTheTool) {
  EXPECT_TRUE(ToolProof().rule_on({{Closing::State::disagrees, ""}}, {}, false).blames_suite);
  EXPECT_TRUE(ToolProof().rule_on({{Closing::State::unfinished, ""}}, {}, true).blames_suite);
  EXPECT_FALSE(ToolProof().rule_on({{Closing::State::disagrees, ""}, true}, {}, true).blames_suite);
}

TEST(ToolProof, APrintLimitGrowsUpToAPoint) {
  const Closing flooded{Closing::State::print_limit_reached, ""};
  EXPECT_EQ(ToolProof().rule_on({flooded, false, 100}, {1}, false).higher_print_limit, 10'000U);
  EXPECT_EQ(ToolProof().rule_on({flooded, false, 1'000'000}, {1}, false).higher_print_limit, 0U);
}

TEST(Death, ATestThatHasOnlyLostItsToolWasNeverJudged) {
  Attempt lost;
  lost.outcome = Outcome::error;
  lost.message = classify_death({Death::Kind::tool_ended, "memcheck exited with status 9"}).message;
  Result result;
  result.adopt(lost);
  result.attempts = {lost};
  EXPECT_TRUE(was_never_judged(result));
  result.outcome = Outcome::flaky;
  EXPECT_TRUE(was_never_judged(result));
  result.attempts.emplace_back().outcome = Outcome::failed;
  EXPECT_FALSE(was_never_judged(result));
}

}  // namespace
}  // namespace testbay
