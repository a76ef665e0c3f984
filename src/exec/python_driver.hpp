// Drives Python workers, which take one test at a time. docs/worker-protocol.md has the conversation.
#pragma once

#include <memory>

#include "exec/driver.hpp"

namespace testbay {

// Starts the first worker. `reserved` is what that worker is for, or null for ordinary work.
std::unique_ptr<Driver> new_python_driver(const SlotParts& slot, const Assignment* reserved);

}  // namespace testbay
