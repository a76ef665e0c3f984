// Catch2 binaries of version 2 or 3, unmodified.
#pragma once

#include "frameworks/framework.hpp"

namespace testbay {

// Looks inside the file, without running it.
bool is_catch2_binary(const std::filesystem::path& path);

std::unique_ptr<BatchFramework> make_catch2(const Suite& suite, const std::filesystem::path& base,
                                            const Environment& environment);

}  // namespace testbay
