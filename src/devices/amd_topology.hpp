// The device files of the AMD GPUs in the kernel's topology.
#pragma once

#include <filesystem>
#include <vector>

#include "os/environment.hpp"

namespace testbay {

struct AmdFiles {
  std::vector<std::filesystem::path> render_nodes;  // those that are there
  std::size_t denied = 0;                           // GPUs that a container keeps from this process
};

AmdFiles find_amd_files(const Environment& environment);

}  // namespace testbay
