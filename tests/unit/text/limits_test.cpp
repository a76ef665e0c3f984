#include <gtest/gtest.h>

#include <limits>

#include "text/json_limits.hpp"
#include "text/strings.hpp"
#include "text/units.hpp"

namespace testbay {
namespace {

TEST(Limits, ADurationStopsAt100000Hours) {
  EXPECT_EQ(parse_duration("99999h"), 99'999 * 3600.0);
  EXPECT_EQ(format_duration(parse_duration("922337203685477580854775808").value()), "100000h00m");
  EXPECT_EQ(parse_duration(std::string(308, '9') + "h"), parse_duration("100000h"));
}

TEST(Limits, ACountThatIsTooLargeIsNotZero) {
  EXPECT_EQ(leading_count("18446744073709551616 errors"), std::numeric_limits<std::uint64_t>::max());
  EXPECT_EQ(leading_count(", no errors"), 0U);
}

TEST(Limits, JsonHas32Levels) {
  const auto nested = [](std::size_t levels) { return std::string(levels, '[') + std::string(levels, ']'); };
  EXPECT_NO_THROW(check_json_shape("[" + nested(31) + "," + nested(31) + "]"));
  EXPECT_THROW(check_json_shape(nested(33)), std::invalid_argument);
  EXPECT_NO_THROW(check_json_shape(R"("\")" + nested(33) + "\""));
  EXPECT_THROW(check_json_shape(R"(["\\",)" + nested(32) + "]"), std::invalid_argument);
  EXPECT_NO_THROW(check_json_shape(nested(32)));
}

TEST(Limits, JsonIsCheckedAsFarAsTheParserWouldRead) {
  const std::string unclosed(33, '[');
  EXPECT_THROW(check_json_shape(unclosed), std::invalid_argument);
  EXPECT_NO_THROW(check_json_shape("]]]" + unclosed));
}

TEST(Limits, JsonKeysAreCountedByObject) {
  EXPECT_NO_THROW(check_json_shape(R"({"a": {"b": 1, "c": "::"}, "d": {"e": 1, "f": 2}})", 2));
  EXPECT_THROW(check_json_shape(R"({"a": {}, "b": {}, "c": {}})", 2), std::invalid_argument);
}

}  // namespace
}  // namespace testbay
