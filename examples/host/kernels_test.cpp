// The CUDA example's memory faults as host loops, for machines without a GPU. Without valgrind, all pass.
#include <gtest/gtest.h>

#include <memory>
#include <vector>

namespace {

void fill(int* values, int count, int value) {
  for (int i = 0; i < count; ++i) values[i] = value;
}

void fill_one_too_many(int* values, int count, int value) {
  for (int i = 0; i <= count; ++i) values[i] = value;  // planted: valgrind
}

int count_positive(const int* values, int count) {
  int positive = 0;
  for (int i = 0; i < count; ++i) {
    if (values[i] > 0) ++positive;  // planted: valgrind
  }
  return positive;
}

class Fill : public testing::TestWithParam<int> {};

TEST_P(Fill, ReachesTheEnd) {
  std::vector<int> values(GetParam());
  fill(values.data(), GetParam(), 7);
  EXPECT_EQ(count_positive(values.data(), GetParam()), GetParam());
}

INSTANTIATE_TEST_SUITE_P(Sizes, Fill, testing::Values(1, 100, 128, 1000));

TEST(Planted, OneTooMany) {
  std::vector<int> values(100);
  fill_one_too_many(values.data(), 100, 7);
  EXPECT_EQ(values.back(), 7);
}

TEST(Planted, HalfFilled) {
  const std::unique_ptr<int[]> values(new int[100]);
  fill(values.get(), 50, 7);
  EXPECT_GE(count_positive(values.get(), 100), 50);
}

}  // namespace
