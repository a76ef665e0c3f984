// Stack frames: which of them is the user's, and how to name it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/finding.hpp"
#include "text/caller.hpp"

namespace testbay {

// `place` is "FILE:LINE", a file alone, or empty.
Frame frame_at(std::string_view function, std::string_view place);

// False for a frame in a toolkit's header, a system library or an installed Python package.
bool is_users_code(const Frame& frame);

bool is_installed_package(std::string_view path);

// The innermost frame with a line in the user's code, or failing that, with any line.
const Frame* frame_at_fault(const std::vector<Frame>& stack);

// The innermost frame on the host that is in the user's code, other than the line at fault. Null if none is.
const Frame* users_caller(const Finding& finding);

// Without the frames of interpreters, test frameworks, the CUDA runtime and installed libraries. If that is
// all of them, the innermost few.
std::vector<Frame> users_frames(std::vector<Frame> host_stack);

// "ns::scale<float>" for "void ns::scale<float>(float *, int)".
std::string short_function_name(std::string_view signature);

}  // namespace testbay
