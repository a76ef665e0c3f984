// Follows one GoogleTest process.
//
// Progress comes over --gtest_stream_result_to, which survives custom printers and crashes, and which a
// test's output cannot imitate. It says only whether a test passed. Whether one that did not was skipped
// is known when its suite ends without a failure, or else from the XML report.
#pragma once

#include "frameworks/framework.hpp"

namespace testbay {

std::unique_ptr<Batch> new_gtest_batch(Invocation invocation, const std::vector<const Test*>& tests,
                                       BatchPlace place);

// Removes the variables with which GoogleTest would leave tests out or report elsewhere. GTEST_FILTER stays:
// it selects from the listing, and a batch's own filter then replaces it.
Environment without_gtest_overrides(Environment environment);

}  // namespace testbay
