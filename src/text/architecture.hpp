// The many spellings of a GPU architecture and of a family of them.
#pragma once

#include <string>
#include <string_view>

namespace testbay {

// "sm_90" for "SM90", "9.0", "sm_90a" and "compute_90"; "gfx942" for "gfx942:sramecc+:xnack-";
// "gfx94x" for "gfx94X-dcgpu".
std::string normalise_architecture(std::string_view spelling);

// `families` is a list, with commas, semicolons or spaces. In a family, X stands for one character.
bool in_family(std::string_view architecture, std::string_view families);

}  // namespace testbay
