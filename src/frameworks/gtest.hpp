// GoogleTest binaries, unmodified.
#pragma once

#include "frameworks/framework.hpp"

namespace testbay {

// Selects the tests, and as few as it can of the binary's other names.
std::string gtest_filter(const std::vector<const Test*>& tests, const std::vector<std::string>& others);
std::size_t gtest_capacity(const std::vector<const Test*>& tests);

// Looks inside the file, without running it.
bool is_gtest_binary(const std::filesystem::path& path);

std::unique_ptr<BatchFramework> make_gtest(const Suite& suite, const std::filesystem::path& base,
                                           const Environment& environment);

}  // namespace testbay
