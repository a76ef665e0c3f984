// What a kernel's mangled name tells of its parameters.
#pragma once

#include <string>
#include <vector>

namespace testbay::guard {

// For each parameter, whether its type is other than a built-in number or a pointer. Empty if the name does
// not tell.
std::vector<bool> structs_in_signature(const std::string& mangled);

}  // namespace testbay::guard
