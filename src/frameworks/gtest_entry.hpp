// A CTest entry that gtest_discover_tests has made, in a process of its own.
//
// It runs exactly as under CTest, and CTest's rules judge it. GoogleTest's printed output then supplies the
// message, and can turn a pass or a skip into a failure, but never the reverse.
#pragma once

#include "frameworks/command_run.hpp"

namespace testbay {

std::unique_ptr<Batch> new_gtest_entry(const Test& test, Invocation invocation, const PassRules& rules);

}  // namespace testbay
