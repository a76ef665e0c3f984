// CMake build folders. CTest only lists the tests; they are run here, by its rules.
#pragma once

#include "frameworks/framework.hpp"

namespace testbay {

bool is_ctest_folder(const std::filesystem::path& path);

std::unique_ptr<BatchFramework> make_ctest(const Suite& suite, const std::filesystem::path& base,
                                           const Environment& environment);

}  // namespace testbay
