// How the command lines of Catch2 and CTest are divided.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "frameworks/catch2_options.hpp"
#include "frameworks/ctest_options.hpp"
#include "model/error.hpp"

namespace testbay {
namespace {

TEST(Catch2Options, ASpecAfterASwitchIsNotItsValue) {
  const auto options = parse_catch2_options({"-si", "[gpu]", "--rng-seed:3", "-c", "one", "-f", "specs"});
  EXPECT_THAT(options.selection, testing::ElementsAre("[gpu]", "-f", "specs"));
  EXPECT_THAT(options.others, testing::ElementsAre("-s", "-i", "--rng-seed=3", "-c", "one"));
}

TEST(Catch2Options, EachWordGoesToExactlyOneSide) {
  const Names words = {"-s", "-c", "-f", "--shard-count=2", "--own", "--order", "name", "[tag]"};
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same cases in each run
  for (int round = 0; round < 500; ++round) {
    Names args(random() % 7);
    for (auto& arg : args) arg = words[random() % words.size()];
    const auto options = parse_catch2_options(args);
    EXPECT_THAT(options.selection + options.others, testing::UnorderedElementsAreArray(args));
  }
}

TEST(CtestOptions, EachValueBecomesAnArgumentOfItsOwn) {
  const auto options =
      parse_ctest_options({"--tests-regex=a=b", "--progress", "-U", "-E", "-N", "-C", "Debug"});
  EXPECT_THAT(options.selection,
              testing::ElementsAre("--tests-regex", "a=b", "-U", "ON", "-E", "-N", "-C", "Debug"));
  EXPECT_EQ(options.configuration, "Debug");
}

TEST(CtestOptions, WhatTheListingWouldIgnoreIsRefused) {
  for (const char* arg : {"-Rname", "name", "", "--", "--no-tests=ignore", "-L"})
    EXPECT_THROW(parse_ctest_options({arg}), UsageError) << arg;
}

}  // namespace
}  // namespace testbay
