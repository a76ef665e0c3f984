// Follows one Catch2 process.
//
// Progress comes from the XML reporter, through a named pipe that a test's output cannot reach. The reporter
// flushes when a test case begins and when it ends, so after a crash the last element names the test.
#pragma once

#include "frameworks/framework.hpp"

namespace testbay {

// How the report names a test case. In version 2 a name is unique, and the rest is left empty.
struct Catch2Case {
  std::string name;
  std::string tags = {};
  std::string file = {};
  std::string line = {};
  auto operator<=>(const Catch2Case&) const = default;
};

std::unique_ptr<Batch> new_catch2_batch(std::vector<std::string> argv, const std::vector<Catch2Case>& cases,
                                        const BatchPlace& place);

// Removes Bazel's variables, with which Catch2 would run only a shard or write a report of its own.
// TESTBRIDGE_TEST_ONLY stays, since it selects from the listing.
Environment without_catch2_overrides(Environment environment);

}  // namespace testbay
