// The format of a test's log, which slots write and reports read.
#pragma once

#include <string_view>

namespace testbay {

// In a test's log, this separates its own output from the failure and the tool's report.
constexpr std::string_view log_remarks_marker = "\n[testbay: end of the test's output]\n";

}  // namespace testbay
