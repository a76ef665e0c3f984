// Tensors in .npy and .safetensors files, read in place.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "testbay/compare.hpp"

namespace testbay {

// By name, which is "" for a .npy file's one tensor. The views point into `bytes`.
// The format is told by the content. Throws a SetupError that says what is damaged.
std::map<std::string, compare::View> parse_tensor_file(std::string_view bytes);

}  // namespace testbay
