// Follows one Catch2 process.
//
// Progress comes from the XML reporter, through a named pipe that a test's output cannot reach. The reporter
// flushes when a test case begins and when it ends, so the last word before a crash names the test.
#pragma once

#include "frameworks/framework.hpp"

namespace testbay {

std::unique_ptr<Batch> new_catch2_batch(std::vector<std::string> argv, const std::vector<const Test*>& tests,
                                        const BatchPlace& place);

// Removes Bazel's variables, by which Catch2 would filter or shard tests behind the runner's back.
Environment without_catch2_overrides(Environment environment);

}  // namespace testbay
