// TEST_COUNT tests that do nothing, in suites of 100. Registered in a loop, which compiles faster.
#include <gtest/gtest.h>

#include <string>

#ifndef TEST_COUNT
#define TEST_COUNT 100
#endif

namespace {

class Trivial : public testing::Test {
 public:
  void TestBody() override { EXPECT_EQ(1 + 1, 2); }
};

}  // namespace

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  for (int i = 0; i < TEST_COUNT; ++i) {
    testing::RegisterTest(("Suite" + std::to_string(i / 100)).c_str(), ("Case" + std::to_string(i)).c_str(),
                          nullptr, nullptr, __FILE__, __LINE__, [] { return new Trivial; });
  }
  return RUN_ALL_TESTS();
}
