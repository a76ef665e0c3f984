#include "verdict/guard_rules.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace testbay {
namespace {

// A test that fails at first, and whose trials end at random, until the rules stop asking for more.
struct GuardedCase {
  GuardedCase(unsigned seed, bool is_guard_lane) : random(seed), under_guard(is_guard_lane) {
    evidence.other_tools =
        is_guard_lane ? std::set{ToolMode::memcheck, ToolMode::initcheck} : std::set{ToolMode::guard};
    for (step = step::Try{Purpose::ordinary}; std::holds_alternative<step::Try>(step) && trials < 20;
         ++trials) {
      const Purpose purpose = std::get<step::Try>(step).purpose;
      if (purpose != Purpose::ordinary && random() % 10 == 0) {
        known.refused.insert(purpose);
      } else {
        (is_comparison(purpose) ? evidence.comparisons : attempts).push_back(attempt_for(purpose));
      }
      step = next_step_under_tool(attempts, known, evidence, "a");
    }
  }

  Attempt attempt_for(Purpose purpose) {
    Attempt attempt;
    attempt.purpose = purpose;
    attempt.position = purpose == Purpose::ordinary ? random() % 2 : 0;
    attempt.outcome = purpose == Purpose::ordinary || random() % 2 == 0 ? Outcome::failed : Outcome::passed;
    attempt.message = random() % 2 == 0 ? "got nan" : "a banana";
    const bool has_tool = is_other_tool(tool_mode_for(purpose)) || (under_guard && purpose != Purpose::plain);
    if (!has_tool) return attempt;
    attempt.under.tool = "guard";
    attempt.under.poisons_memory = attempt.under.may_miss_pool = true;
    if (random() % 3 == 0) attempt.under.suspects = {{"uninitialized-read", "unwritten"}};
    if (random() % 8 != 0) return attempt;
    attempt.outcome = Outcome::findings;
    attempt.findings = {{"invalid-write", "stray"}};
    return attempt;
  }

  std::mt19937 random;
  bool under_guard;
  std::vector<Attempt> attempts;
  Circumstances known;
  ToolEvidence evidence;
  Step step;
  int trials = 0;
};

TEST(GuardRules, ThePoolsExcuseAFailureOnlyOnceFreshMemoryHasBeenRuledOut) {
  int passes = 0;
  for (unsigned seed = 0; seed < 20'000; ++seed) {
    const GuardedCase tried(seed, true);
    ASSERT_LT(tried.trials, 20) << seed;
    const auto* settled = std::get_if<step::Settle>(&tried.step);
    if (settled == nullptr || settled->result.outcome != Outcome::passed) continue;
    ++passes;
    const auto traced = std::ranges::find(tried.attempts, Purpose::traced, &Attempt::purpose);
    ASSERT_NE(traced, tried.attempts.end()) << seed;
    EXPECT_TRUE(traced->under.suspects.empty()) << seed;
    EXPECT_EQ(tried.evidence.find(Purpose::zeroed)->outcome, Outcome::failed) << seed;
  }
  EXPECT_GT(passes, 0);
}

TEST(GuardRules, InAPlainRunGuardIsTriedOnceAndOnlyEverAddsAFinding) {
  int findings = 0;
  for (unsigned seed = 0; seed < 2000; ++seed) {
    const GuardedCase tried(seed, false);
    ASSERT_LE(tried.evidence.comparisons.size(), 1U) << seed;
    const auto* settled = std::get_if<step::Settle>(&tried.step);
    if (settled == nullptr || tried.evidence.comparisons.empty()) continue;
    ++findings;
    EXPECT_EQ(settled->result.outcome, Outcome::findings) << seed;
    EXPECT_NE(tried.evidence.comparisons[0].outcome, Outcome::passed) << seed;
  }
  EXPECT_GT(findings, 0);
}

}  // namespace
}  // namespace testbay
