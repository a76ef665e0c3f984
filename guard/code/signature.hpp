// What a kernel's mangled name tells of its signature.
#pragma once

#include <string>
#include <vector>

namespace testbay::guard {

// A name that is not mangled comes back as it is.
std::string demangled(const std::string& name);

// For each parameter, whether its type is other than a built-in number or a pointer. Empty if the name does
// not tell.
std::vector<bool> structs_in_signature(const std::string& mangled);

}  // namespace testbay::guard
