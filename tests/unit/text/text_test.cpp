#include <gtest/gtest.h>

#include "text/printable.hpp"
#include "text/units.hpp"

namespace testbay {
namespace {

TEST(Units, Durations) {
  EXPECT_EQ(parse_duration("90"), 90);
  EXPECT_EQ(parse_duration("1h30m"), 5400);
  EXPECT_EQ(parse_duration("500 ms"), 0.5);
  for (const char* wrong : {"", "-1", "m", "1h30", "5x", "nan"}) EXPECT_FALSE(parse_duration(wrong)) << wrong;
}

TEST(Units, Sizes) {
  EXPECT_EQ(parse_size("512MiB"), 512U << 20U);
  EXPECT_EQ(parse_size("1.5 gb"), 1'500'000'000U);
  for (const char* wrong : {"", "6G", "GiB", "99999999TiB"}) EXPECT_FALSE(parse_size(wrong)) << wrong;
}

TEST(Printable, KeepsTextAndEscapesTheRest) {
  EXPECT_EQ(printable("é😀\t\x1b[1;31mred\x1b[0m\r\n"), "é😀\tred\n");
  EXPECT_EQ(printable("\xc0\x80 \xed\xa0\x80 \xc2\x9b \xe2\x82"),
            R"(\xc0\x80 \xed\xa0\x80 \xc2\x9b \xe2\x82)");
  EXPECT_EQ(printable_name("a\nb"), R"(a\x0ab)");
  EXPECT_EQ(fit("ééé", 2), "é…");
}

}  // namespace
}  // namespace testbay
