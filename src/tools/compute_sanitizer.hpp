// NVIDIA's compute-sanitizer: memcheck, racecheck, synccheck and initcheck.
#pragma once

#include "tools/tool.hpp"

namespace testbay {

std::unique_ptr<Tool> make_compute_sanitizer(std::string_view name, const ToolOptions& options,
                                             const Environment& environment);

}  // namespace testbay
