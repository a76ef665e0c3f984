#include "tools/guard_log.hpp"

#include <gtest/gtest.h>

#include "tools/sanitizer_log.hpp"

namespace testbay {
namespace {

std::unique_ptr<LogParser> after_guard_lines(const Names& lines, bool is_python = false) {
  auto parser = new_guard_parser({.log = "", .worker_synchronises = is_python});
  for (const std::string& line : lines) parser->read_line(line);
  return parser;
}

TEST(GuardLog, SilenceProvesNothingUnlessTheLibraryWasInTheWorker) {
  EXPECT_FALSE(after_guard_lines({})->closing().proves());
  EXPECT_FALSE(after_guard_lines({"loaded\t1"}, true)->closing().proves());
  EXPECT_EQ(after_guard_lines({"loaded\t1"})->closing().state, Closing::State::nothing_checked);
  EXPECT_TRUE(after_guard_lines({"loaded\t1", "began\t1"})->closing().relies_on_exit);
  EXPECT_FALSE(after_guard_lines({"loaded\t1", "began\t1", "ended\t1"})->closing().relies_on_exit);
}

TEST(GuardLog, AChildThatHasNotCheckedItsCanariesIsToldOfOnce) {
  const auto parser = after_guard_lines({"loaded\t1", "paused\t1", "began\t1"}, true);
  EXPECT_EQ(parser->take_unchecked(), "");
  parser->read_line("began\t2");
  EXPECT_NE(parser->take_unchecked(), "");
  EXPECT_EQ(parser->take_unchecked(), "");
}

TEST(GuardLog, AKernelIsDemangledAndADamagedLineIsAnError) {
  const auto findings =
      after_guard_lines({"finding\tinvalid-read\tm\t_ZN2ns4scanEPf\t8\tmade\tf\ta.cu\t3\t", "findi"})
          ->take_findings();
  ASSERT_EQ(findings.size(), 2U);
  EXPECT_EQ(findings[0].kernel, "ns::scan");
  EXPECT_EQ(findings[0].allocation.made_at.at(0).line, 3);
  EXPECT_EQ(findings[1].kind, finding_kind::tool_error);
}

TEST(GuardLog, AFindingOfComputeSanitizersGetsThePlaceOfItsAllocation) {
  for (const char* remark :
       {"and is 1 bytes after the nearest allocation at 0x1000 of size 400 bytes", "Address 0x1008"}) {
    const auto parser = new_sanitizer_parser(100);
    parser->read_note("made\t4096\t400\tmade\tf\ta.cu\t3\t");
    parser->read_line("========= Invalid __global__ write of size 4 bytes");
    parser->read_line(std::string("=========     ") + remark);
    parser->end_report();
    EXPECT_EQ(parser->take_findings().at(0).allocation.made_at.at(0).file, "a.cu");
  }
}

}  // namespace
}  // namespace testbay
