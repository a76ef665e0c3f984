// GoogleTest binaries, unmodified.
#pragma once

#include "frameworks/framework.hpp"

namespace testbay {

// Looks inside the file, without running it.
bool is_gtest_binary(const std::filesystem::path& path);

std::unique_ptr<BatchFramework> make_gtest(const Suite& suite, const std::filesystem::path& base,
                                           const Environment& environment);

}  // namespace testbay
