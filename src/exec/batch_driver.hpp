// Drives programs that each run one batch of tests.
//
// Nothing waits for the runner between two of a batch's tests, so under a tool a batch can prove only
// that all of them are clean. After a finding its tests run again in smaller batches.
//
// A failure hides what the program's exit status would have said of the other tests, such as that one has
// leaked. Where the failure may be excused, an exit check runs the others again, for that status alone.
#pragma once

#include <memory>

#include "exec/transport.hpp"

namespace testbay {

// Lists the lane's tests, unless that has been done.
std::unique_ptr<Driver> new_batch_driver(const SlotParts& slot, std::unique_ptr<Transport> transport);

}  // namespace testbay
