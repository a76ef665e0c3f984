#include <gtest/gtest.h>

#include "tools/sanitizer_log.hpp"

namespace testbay {
namespace {

TEST(LogLimits, ASummaryThatOverflowsIsNotClean) {
  const std::vector<std::vector<std::string>> logs = {
      {"ERROR SUMMARY: 18446744073709551616 errors"},
      {"ERROR SUMMARY: 18446744073709551615 errors", "ERROR SUMMARY: 1 error"},
      {"RACECHECK SUMMARY: 0 hazards displayed (18446744073709551615 errors, 1 warning)"}};
  for (const auto& log : logs) {
    const auto parser = new_sanitizer_parser(usual_print_limit);
    for (const auto& line : log) parser->read_line("========= " + line);
    EXPECT_EQ(parser->closing().state, Closing::State::disagrees) << log[0];
  }
}

TEST(LogLimits, ManyFindingsAreGroupedInTheOrderOfTheLog) {
  constexpr int places = 10'000;
  const auto parser = new_sanitizer_parser(usual_print_limit);
  std::vector<Finding> all;
  for (int reading = 0; reading < 2; ++reading) {
    for (int report = 0; report < 2 * places; ++report) {
      parser->read_line("========= Barrier error detected.");
      parser->read_line("=========     at f()+0x80 in a.cu:" + std::to_string(1 + report % places));
    }
    parser->end_report();
    auto findings = parser->take_findings();
    ASSERT_EQ(std::ssize(findings), places);
    add_findings(all, std::move(findings));
  }
  ASSERT_EQ(std::ssize(all), places);
  int line = 0;
  for (const Finding& finding : all) {
    ASSERT_EQ(finding.line, ++line);
    ASSERT_EQ(finding.count, 4U);
  }
}

TEST(LogLimits, AReportKeeps2000Lines) {
  const auto parser = new_sanitizer_parser(usual_print_limit);
  parser->read_line("========= Barrier error detected.");
  for (int frame = 0; frame < 3000; ++frame)
    parser->read_line("=========     Device Frame: f()+0x80 in a.cu:1");
  parser->end_report();
  EXPECT_EQ(parser->take_findings().at(0).device_stack.size(), 1999U);
}

}  // namespace
}  // namespace testbay
