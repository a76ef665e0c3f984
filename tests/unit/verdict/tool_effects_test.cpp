#include "verdict/tool_effects.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <random>

namespace testbay {
namespace {

// Gives each trial that the rules ask for a random end, until they stop asking.
struct RandomCase {
  explicit RandomCase(unsigned seed) : random(seed) {
    for (step = step::Try{Purpose::ordinary}; std::holds_alternative<step::Try>(step) && trials < 20;
         ++trials) {
      const Purpose purpose = std::get<step::Try>(step).purpose;
      if (purpose != Purpose::ordinary && random() % 8 == 0) {
        known.refused.insert(purpose);
      } else {
        (is_comparison(purpose) ? evidence.comparisons : attempts).push_back(attempt_for(purpose));
      }
      step = next_step_under_tool(attempts, known, evidence, "a");
    }
  }

  Attempt attempt_for(Purpose purpose) {
    constexpr std::array ends = {Outcome::passed, Outcome::failed, Outcome::findings, Outcome::skipped};
    Attempt attempt;
    attempt.purpose = purpose;
    attempt.position = purpose == Purpose::ordinary ? random() % 2 : 0;
    attempt.outcome = purpose == Purpose::ordinary ? ends.at(1 + random() % 2) : ends.at(random() % 4);
    if (purpose == Purpose::plain && attempt.outcome == Outcome::findings) attempt.outcome = Outcome::passed;
    if (attempt.outcome == Outcome::findings) attempt.findings.emplace_back();
    attempt.under.tool = "memcheck";
    attempt.under.may_miss_pool = !is_comparison(purpose);
    attempt.under.missed_pool = !is_comparison(purpose) && fails_run(attempt.outcome) && random() % 3 == 0;
    return attempt;
  }

  std::mt19937 random;
  std::vector<Attempt> attempts;
  Circumstances known;
  ToolEvidence evidence;
  Step step;
  int trials = 0;
};

TEST(ToolEffects, OnlyPassesWithThePoolsOnTurnAFailureGreenAndNeverAFinding) {
  int passes = 0;
  for (unsigned seed = 0; seed < 3000; ++seed) {
    SCOPED_TRACE(seed);
    const RandomCase tried(seed);
    ASSERT_LT(tried.trials, 20);
    const auto* settled = std::get_if<step::Settle>(&tried.step);
    if (settled == nullptr) continue;
    const auto is_fault = [](const Attempt& a) { return !a.findings.empty() && !a.under.missed_pool; };
    if (std::ranges::any_of(tried.attempts, is_fault) ||
        std::ranges::any_of(tried.evidence.comparisons, is_fault)) {
      EXPECT_EQ(settled->result.outcome, Outcome::findings);
    }
    if (fails_run(settled->result.outcome)) continue;
    ++passes;
    const auto passed_pooled = [](const Attempt& a) {
      return a.purpose == Purpose::pooled && a.outcome == Outcome::passed;
    };
    EXPECT_TRUE(std::ranges::all_of(tried.evidence.comparisons, passed_pooled));
    EXPECT_EQ(tried.evidence.comparisons.size(), tried.attempts.size() == 1 ? 1U : 2U);
    EXPECT_TRUE(tried.attempts.size() > 1 || tried.attempts[0].under.missed_pool);
  }
  EXPECT_GT(passes, 100);
}

}  // namespace
}  // namespace testbay
