#include "tools/sanitizer_log.hpp"

#include <gmock/gmock.h>

#include "os/files.hpp"
#include "text/strings.hpp"
#include "tools/frames.hpp"

namespace testbay {
namespace {

using State = Closing::State;

struct Parsed {
  std::vector<Finding> findings;
  Closing closing;
};

Parsed parse_text(std::string_view log, std::uint64_t print_limit = 100) {
  const auto parser = new_sanitizer_parser(print_limit);
  for (const auto line : split(log, '\n')) parser->read_line(line);
  parser->end_report();
  return {parser->take_findings(), parser->closing()};
}

Parsed parse(const std::string& recording, std::uint64_t print_limit = 100) {
  const auto log = read_file(fs::path(RECORDINGS) / (recording + ".txt"));
  EXPECT_TRUE(log) << recording;
  return parse_text(log.value_or(""), print_limit);
}

struct Recorded {
  std::string recording, kind, kernel, file;
  int line;
  std::uint64_t count;
  std::string message;
};

TEST(SanitizerLog, EachRecordedFaultIsOneFinding) {
  const std::vector<Recorded> table = {
      {"memcheck-oob", "invalid-write", "write_past_end", "planted.cu", 10, 1,
       "invalid write of 4 bytes, just past a 400-byte allocation"},
      {"seq-memcheck-context", "invalid-write", "write_past_end", "planted.cu", 10, 1,
       "invalid write of 4 bytes, just past a 400-byte allocation"},
      {"memcheck-wild", "invalid-write", "write_wild", "planted.cu", 11, 1,
       "invalid write of 4 bytes, 68581064192 bytes past a 512-byte allocation"},
      {"memcheck-misaligned", "misaligned-read", "read_misaligned", "planted.cu", 12, 1,
       "misaligned read of 4 bytes, in a 400-byte allocation"},
      {"memcheck-triton", "invalid-write", "unmasked_store", "triton_bug.py", 5, 2,
       "invalid write of 4 bytes, just past a 504-byte allocation"},
      {"memcheck-no-lineinfo", "invalid-write", "write_past_end", "", 0, 1,
       "invalid write of 4 bytes, just past a 400-byte allocation"},
      {"memcheck-assert", "device-assert", "", "", 0, 1, "an assertion failed on the device"},
      {"memcheck-api", "api-error", "", "", 0, 1,
       "cudaSetDevice failed with cudaErrorInvalidDevice: invalid device ordinal"},
      {"memcheck-leak", "leak", "", "", 0, 1, "Leaked 400 bytes at 0x7efacc800000"},
      {"racecheck-race", "race", "reverse_without_barrier", "planted.cu", 15, 512,
       "race in shared memory between a write at planted.cu:15 and a read at planted.cu:16"},
      {"synccheck-sync", "barrier", "wrong_warp_mask", "planted.cu", 20, 17,
       "barrier error: invalid arguments"},
      {"initcheck-uninit", "uninitialized-read", "copy_one", "planted.cu", 18, 1,
       "uninitialized read of 4 bytes"},
      {"memcheck-nested-2023.1", "invalid-write", "ns::nested<int>", "/src/planted.cu", 30, 1,
       "invalid write of 4 bytes, just past a 400-byte allocation"},
      {"memcheck-nested-2024.3", "invalid-write", "ns::nested<int>", "/src/planted.cu", 30, 1,
       "invalid write of 4 bytes, just past a 400-byte allocation"},
      {"racecheck-race-2023.1", "race", "reverse_without_barrier", "/src/planted.cu", 15, 512,
       "race in shared memory between a write at planted.cu:15 and a read at planted.cu:16"},
      {"memcheck-api-2026.1", "api-error", "", "", 0, 1,
       "cudaSetDevice failed with cudaErrorInvalidDevice: invalid device ordinal"},
      {"memcheck-heap-2026.1", "device-heap", "double_free", "planted.cu", 32, 1,
       "Malloc/Free Error encountered : Device-side double free"},
      {"memcheck-free-before-alloc", "stream-order", "", "", 0, 1,
       "Free-before-alloc on allocation of size 400 bytes at 0x2a9a000000"},
      {"initcheck-unused", "leak", "", "", 0, 1,
       "Unused memory in allocation 0x7f0d46800000 of size 400 bytes"},
      {"initcheck-unused-2026.1", "leak", "", "", 0, 1,
       "Unused __global__ memory in allocation 0x7f710d600000 of size 400 bytes"},
  };
  for (const auto& expected : table) {
    SCOPED_TRACE(expected.recording);
    const auto [findings, closing] = parse(expected.recording);
    ASSERT_EQ(findings.size(), 1U);
    const Finding& found = findings[0];
    EXPECT_EQ(std::tie(found.kind, found.kernel, found.file, found.line, found.count, found.message),
              std::tie(expected.kind, expected.kernel, expected.file, expected.line, expected.count,
                       expected.message));
    EXPECT_EQ(closing.state, State::checked);
  }
}

TEST(SanitizerLog, CleanRunsAndHostCrashesHaveNoFinding) {
  for (const char* recording : {"memcheck-clean", "memcheck-segv"}) {
    EXPECT_TRUE(parse(recording).findings.empty());
    EXPECT_EQ(parse(recording).closing.state, State::checked);
  }
  EXPECT_EQ(parse("no-cuda").closing.state, State::nothing_checked);
  EXPECT_EQ(parse_text("========= COMPUTE-SANITIZER\n").closing.state, State::unfinished);
}

TEST(SanitizerLog, UnprintedErrorsAgreeOnlyAtThePrintLimit) {
  EXPECT_EQ(parse("suppress-none", 1).closing.state, State::checked);
  EXPECT_EQ(parse("suppress-none", 1).closing.unprinted, 2U);
  EXPECT_EQ(parse("suppress-none").closing.state, State::disagrees);
  EXPECT_EQ(parse("racecheck-print-limit").closing.state, State::disagrees);
  EXPECT_EQ(parse("racecheck-hazard", 3).closing.unprinted, 509U);
}

TEST(SanitizerLog, WholePathsOfHostFramesAreOnTheirOwnLines) {
  const auto findings = parse("memcheck-full-paths", 1).findings;
  ASSERT_EQ(findings.size(), 1U);
  const auto& stack = findings[0].host_stack;
  EXPECT_THAT(stack.at(0).file, testing::EndsWith(".so"));
  ASSERT_NE(frame_at_fault(stack), nullptr);
  EXPECT_EQ(frame_at_fault(stack)->function, "work");
}

TEST(SanitizerLog, OlderFramesMeanTheSame) {
  for (const char* recording : {"memcheck-nested-2023.1", "memcheck-nested-2024.3"}) {
    const Finding finding = parse(recording).findings.at(0);
    ASSERT_EQ(finding.device_stack.size(), 2U);
    EXPECT_EQ(finding.device_stack[1].line, 31);
    EXPECT_EQ(finding.host_stack.at(0).function, "cuLaunchKernel");
    EXPECT_EQ(users_frames(finding.host_stack).back().function, "main");
    EXPECT_EQ(users_frames(finding.host_stack).back().file, "/src/planted.cu");
  }
  const auto bare = parse_text("========= Warp assert\n=========     at 0x19a0 in ns::check(int)\n");
  EXPECT_EQ(bare.findings.at(0).kernel, "ns::check");
}

TEST(SanitizerLog, OnlyTheFirstOfTwoHostStacksIsTheFaults) {
  const auto stack = parse("memcheck-free-before-alloc").findings.at(0).host_stack;
  ASSERT_EQ(stack.size(), 2U);
  EXPECT_EQ(stack[1].line, 71);
}

TEST(SanitizerLog, AnErrorThatTheDriverOnlyLoggedIsAFinding) {
  const std::string logged = "========= CUDA API Error: no such thing\n=========\n";
  const std::string hit = "========= Program hit error 7 on CUDA API call.\n=========\n";
  EXPECT_EQ(parse_text(logged).findings.at(0).message, "CUDA API Error: no such thing");
  EXPECT_EQ(parse_text(logged + hit).findings.size(), 1U);
  EXPECT_EQ(parse_text(logged + logged + hit).findings.size(), 2U);
}

TEST(SanitizerLog, WhatIsNotUnderstoodIsNeverClean) {
  EXPECT_EQ(parse_text("========= Something new\n").findings.at(0).kind, "tool-error");
  EXPECT_EQ(parse_text("========= Something new\n=========     at k()+0x8 in a.cu:1\n").findings.at(0).kind,
            "device-fault");
}

TEST(Frames, ShortNames) {
  EXPECT_EQ(short_function_name("void ns::scale<float, (int)3>(float *, int)"), "ns::scale<float, (int)3>");
  EXPECT_EQ(short_function_name("<unnamed>::fill(int *)"), "fill");
  EXPECT_EQ(short_function_name("operator()"), "operator()");
}

}  // namespace
}  // namespace testbay
