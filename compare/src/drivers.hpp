// CUDA's driver and HIP's runtime. Each is loaded when the first tensor arrives that needs it.
// Every function here throws std::runtime_error if the device fails.
#pragma once

#include <optional>
#include <string_view>

#include "layout.hpp"

namespace testbay::compare {

// The compiled kernels; empty if this build has none.
std::string_view kernel_image();

// Empty if the kernels cannot read these tensors where they are.
std::optional<Sums> scan_on_cuda(const Pair& pair, const Terms& terms);

// After the work that is queued on the side's stream.
void copy_from_cuda(const Side& side, std::int64_t first_byte, std::size_t bytes, void* into);
void copy_from_hip(const Side& side, std::int64_t first_byte, std::size_t bytes, void* into);

}  // namespace testbay::compare
