// guard, testbay's own checker of GPU memory. See docs/guard.md.
#pragma once

#include "tools/tool.hpp"

namespace testbay {

std::unique_ptr<Tool> make_guard(std::string_view name, const ToolOptions& options,
                                 const Environment& environment);

}  // namespace testbay
