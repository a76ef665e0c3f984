// A project that uses the installed library, and is built with -ffast-math.
#include <limits>
#include <stdexcept>
#include <testbay/gtest.hpp>

using namespace testbay::compare;

TEST(Compare, PassesAcrossTypesAndStrides) {
  const std::vector<int> rows = {1, 2, 3, 4, 5, 6};
  const std::vector<double> columns = {1, 4, 2, 5, 3, 6};
  EXPECT_TRUE(matches(on_host(rows.data(), {2, 3}), {columns.data(), Type::float64, {2, 3}, {1, 2}}));
}

TEST(Compare, N2SeesANanAndASubnormal) {
  const std::vector<float> reference = {0, 1, 1};
  const std::vector<float> actual = {std::numeric_limits<float>::denorm_min(), 1,
                                     std::numeric_limits<float>::quiet_NaN()};
  const auto verdict = matches(on_host(reference), on_host(actual));
  EXPECT_FALSE(verdict);
  EXPECT_NE(std::string(verdict.message()).find("[2]  reference 1  actual nan"), std::string::npos);
  EXPECT_EQ(check(on_host(reference), on_host(actual), Rule::exact()).mismatches, 2U);
  EXPECT_TRUE(matches(on_host(reference), on_host(actual), Rule::ulps(1).allowing(1)));
}

TEST(Compare, RefusesAViewThatMakesNoSense) {
  const View null{nullptr, Type::float32, {1}};
  EXPECT_THROW(check(null, null), std::invalid_argument);
}
