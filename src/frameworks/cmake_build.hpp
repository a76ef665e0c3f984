// What the files of a CMake build folder say of its tests, beyond CTest's listing.
#pragma once

#include <filesystem>
#include <string>

#include "text/strings.hpp"

namespace testbay {

struct CmakeBuild {
  std::filesystem::path ctest;  // that of the CMake which made the folder; empty if the folder does not say
  std::filesystem::path source;
  Names configurations;           // empty unless the generator is Ninja Multi-Config
  double timeout = 0;             // for a test without TIMEOUT; 0 if the project sets none
  bool has_custom_steps = false;  // CTEST_CUSTOM_PRE_TEST or CTEST_CUSTOM_POST_TEST
};

// `folder` can lie below the top of the build.
CmakeBuild read_cmake_build(const std::filesystem::path& folder);

}  // namespace testbay
