#include "frameworks/python_batch.hpp"

#include <gtest/gtest.h>

#include "launchers/rank_files.hpp"
#include "model/error.hpp"
#include "os/files.hpp"

namespace testbay {
namespace {

TEST(PythonBatches, ADamagedListingIsASetupError) {
  const TemporaryFolder scratch;
  const Suite suite;
  for (const char* line : {R"({"type": "leave", "tests": []})", R"({"type": "ready", "tests": [{}]})",
                           R"({"type": "ready", "tests": [], "max_fail": 1e30})"}) {
    write_file(scratch.path() / rank_file::progress, line);
    EXPECT_THROW(PythonBatches(suite, {}).read_listing(scratch.path()), SetupError) << line;
  }
}

TEST(PythonBatches, ADamagedMessageIsAProblemOfTheSuite) {
  const TemporaryFolder scratch;
  const Suite suite;
  EventLoop loop;
  for (const std::string line : {R"({"offset": "x"})", R"({"type": "exited", "at": 0, "status": 1e30})"}) {
    write_file(scratch.path() / rank_file::progress, line + '\n');
    const auto batch = PythonBatches(suite, {}).new_batch({}, {loop, [] {}, scratch.path(), true});
    batch->receive();
    const auto steps = batch->take_progress();
    ASSERT_EQ(steps.size(), 1U) << line;
    EXPECT_TRUE(std::holds_alternative<progress::Problem>(steps[0])) << line;
  }
}

}  // namespace
}  // namespace testbay
