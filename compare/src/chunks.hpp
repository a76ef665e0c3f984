// Brings tensors to the host a part at a time.
#pragma once

#include <functional>

#include "layout.hpp"

namespace testbay::compare {

// Calls `use` with parts that are in the host's memory, and that have each element once between them.
void in_host_chunks(const Pair& pair, const std::function<void(const Pair&)>& use);

}  // namespace testbay::compare
