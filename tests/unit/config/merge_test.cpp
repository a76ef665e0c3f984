#include "config/merge.hpp"

#include <gtest/gtest.h>

namespace testbay {
namespace {

TEST(Merge, EachSourceBeatsThoseBeforeIt) {
  Options options;
  Scope scope;
  Settings arguments;
  Override rule;
  Settings mark;
  testbay::Test test;
  const std::array<const Override*, 1> rules = {&rule};
  const auto timeout = [&] {
    return SuiteSettings(options, scope, arguments).of_test(test, rules, mark).timeout;
  };
  EXPECT_EQ(timeout(), 300);
  test.usual_timeout = 1;
  EXPECT_EQ(timeout(), 1);
  double seconds = 1;
  for (Settings* source : {&scope.settings, &arguments, &rule.settings, &options.settings, &mark}) {
    source->timeout = ++seconds;
    EXPECT_EQ(timeout(), seconds);
  }
}

TEST(Merge, AShortTimeoutLeavesTimeToStartUnlessAFlagSaysOtherwise) {
  Options options;
  options.settings.timeout = 1;
  EXPECT_EQ(SuiteSettings(options, {}).limits.startup, 20);
  options.startup_timeout = 2;
  EXPECT_EQ(SuiteSettings(options, {}).limits.startup, 2);
}

}  // namespace
}  // namespace testbay
