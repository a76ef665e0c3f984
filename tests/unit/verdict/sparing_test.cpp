#include "verdict/sparing.hpp"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <algorithm>

namespace testbay {
namespace {

LaunchRecord random_record() {
  LaunchRecord record;
  for (int count = *rc::gen::inRange(0, 3); count > 0; --count) {
    const auto kernel = std::make_shared<Kernel>(Kernel{0, "k", "", *rc::gen::arbitrary<bool>()});
    const bool is_copy = *rc::gen::arbitrary<bool>();
    record.launches.push_back({is_copy ? nullptr : kernel, !is_copy && *rc::gen::arbitrary<bool>(),
                               *rc::gen::arbitrary<std::uint64_t>()});
  }
  record.uses_gpu = !record.launches.empty();
  return record;
}

TEST(Sparing, MoreLaunchesOrADoubtNeverMakeAToolNeedless) {
  EXPECT_TRUE(rc::check([](bool only_own, bool is_outside) {
    const auto need = *rc::gen::element(ToolNeed::gpu, ToolNeed::kernel, ToolNeed::shared_memory);
    TestLaunches test{random_record(), random_record()};
    const bool was_needed = why_not_needed(need, test, only_own).empty();
    LaunchRecord& part = is_outside ? test.outside : test.own;
    part.add(random_record());
    RC_ASSERT(!was_needed || why_not_needed(need, test, only_own).empty());
    part.doubt = "unknown";
    RC_ASSERT(why_not_needed(need, test, only_own).empty());
  }));
}

TEST(Sparing, AToolIsKeptOnlyIfItChecksAllThatItShould) {
  EXPECT_TRUE(rc::check([](bool only_own) {
    const auto some = [] {
      std::vector<std::string> symbols = {"a", "b", "c"};
      std::erase_if(symbols, [](const std::string&) { return *rc::gen::arbitrary<bool>(); });
      return symbols;
    };
    const auto guessed = some();
    const auto wanted = some();
    const auto tests = *rc::gen::inRange<std::size_t>(0, 20);
    RC_ASSERT(can_keep_tool(wanted, wanted, only_own, tests));
    if (!can_keep_tool(guessed, wanted, only_own, tests)) return;
    for (const std::string& symbol : guessed) RC_ASSERT(std::ranges::count(wanted, symbol) == 1);
    RC_ASSERT(!only_own || guessed == wanted);
  }));
}

TEST(Sparing, AKeyFollowsTheLaunchesTheTestAndTheToolButNotTheirOrder) {
  EXPECT_TRUE(rc::check([] {
    TestLaunches test{random_record(), {}};
    const auto keys = clean_keys(1, 2, test);
    std::ranges::reverse(test.own.launches);
    RC_ASSERT(clean_keys(1, 2, test) == keys);
    RC_ASSERT(clean_keys(3, 2, test) != keys);
    RC_ASSERT(clean_keys(1, 3, test) != keys);
    test.own.launches.emplace_back();
    RC_ASSERT(clean_keys(1, 2, test) != keys);
  }));
}

}  // namespace
}  // namespace testbay
