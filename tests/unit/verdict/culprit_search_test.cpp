#include "verdict/culprit_search.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <numeric>
#include <random>

namespace testbay {
namespace {

struct Searched {
  CulpritSearch::Tests culprits;
  unsigned replays = 0;  // one after another
};

Searched search_among(JobId count, const std::function<bool(const CulpritSearch::Tests&)>& fails_after,
                      const CulpritSearch::Tests& likely = {}, unsigned width = 1) {
  CulpritSearch::Tests earlier(count);
  std::iota(earlier.begin(), earlier.end(), 0);
  CulpritSearch search(earlier, likely, false, width);
  unsigned replays = 0;
  while (!search.probes().empty()) {
    replays += search.probes()[0].empty() ? 0 : 1;
    std::vector<bool> failures;
    for (const auto& probe : search.probes()) failures.push_back(fails_after(probe));
    search.observe(failures);
  }
  return {search.culprits(), replays};
}

TEST(CulpritSearch, FindsAnyOneOf500In12ReplaysEvenAfterAWrongHint) {
  for (JobId culprit = 0; culprit < 500; ++culprit) {
    const auto found =
        search_among(500, [&](const auto& tests) { return std::ranges::count(tests, culprit) > 0; }, {7});
    EXPECT_EQ(found.culprits, CulpritSearch::Tests{culprit});
    EXPECT_LE(found.replays, 12U);
  }
}

TEST(CulpritSearch, FindsAnyOneOf500In5RoundsOfReplaysSideBySide) {
  for (JobId culprit = 0; culprit < 500; ++culprit) {
    const auto found =
        search_among(500, [&](const auto& tests) { return std::ranges::count(tests, culprit) > 0; }, {}, 7);
    EXPECT_EQ(found.culprits, CulpritSearch::Tests{culprit});
    EXPECT_LE(found.replays, 5U);
  }
}

TEST(CulpritSearch, FindsAnyTwoThatAreNeededTogether) {
  for (JobId first = 0; first < 20; ++first) {
    for (JobId second = first + 1; second < 20; ++second) {
      const CulpritSearch::Tests both = {first, second};
      EXPECT_EQ(
          search_among(20, [&](const auto& tests) { return std::ranges::includes(tests, both); }).culprits,
          both);
    }
  }
}

TEST(CulpritSearch, NamesEnoughTestsForALeakThatEachAddsTo) {
  const auto found = search_among(100, [](const auto& tests) { return tests.size() >= 70; });
  EXPECT_EQ(found.culprits.size(), 70U);
}

TEST(CulpritSearch, SeldomBlamesATestForChance) {
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  int blamed = 0;
  for (int trial = 0; trial < 1000; ++trial)
    blamed += search_among(8, [&](const auto&) { return random() % 2 == 0; }).culprits.empty() ? 0 : 1;
  EXPECT_LT(blamed, 60);
}

}  // namespace
}  // namespace testbay
