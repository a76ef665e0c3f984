// The comparison as a GoogleTest assertion:
//
//   EXPECT_TRUE(matches(on_host(expected), on_cuda(output, {rows, columns}), Rule::ulps(2)));
#pragma once

#include <gtest/gtest.h>

#include <iostream>

#include "testbay/compare.hpp"

namespace testbay::compare {

inline testing::AssertionResult matches(const View& reference, const View& actual, const Rule& rule = {}) {
  const Result result = check(reference, actual, rule);
  if (!result.warning.empty()) std::cerr << "warning: " << result.warning << '\n';
  return result.passed ? testing::AssertionSuccess() : testing::AssertionFailure() << '\n' << result.report;
}

}  // namespace testbay::compare
