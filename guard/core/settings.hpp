// What the runner asks of the library. src/tools/guard_library.cpp writes the variables that are read here.
#pragma once

#include <cstdint>
#include <string>

#include "core/gpu.hpp"

namespace testbay::guard {

struct Settings {
  std::string log;           // empty for standard error
  std::string record;        // the file for the launch record; empty for none
  std::string project;       // its folder
  bool marks_tests = false;  // the program is a test binary, which tells of its tests only to the runner
  // Under compute-sanitizer, which does the checking and has to see the driver's own allocations.
  bool is_beside_sanitizer = false;
  std::uint64_t padding = 0;  // that memcheck adds to each of those
  bool is_traced = false;     // it waits for each launch, and takes the host's stack at each allocation
  bool zeroes = false;        // fresh memory holds zeros, and no NaNs
  bool pools_are_off = false;
  std::uint64_t alignment = 16;
  std::uint64_t budget = 640 * mib;  // for the unused part of the pages of small live allocations
};

Settings settings_from_environment();

}  // namespace testbay::guard
