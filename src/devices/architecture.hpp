// Which GPUs can run the code that was built for an architecture.
#pragma once

#include <string_view>

#include "text/architecture.hpp"

namespace testbay {

// Whether code that was built for these targets runs on the architecture. `targets` is a list in any
// punctuation, such as the one that torch.cuda.get_arch_list() prints.
bool runs_code_for(std::string_view architecture, std::string_view targets);

}  // namespace testbay
