// Reads AMD GPUs and their device files from /sys/class/kfd, so ROCm need not be installed.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "devices/usage.hpp"
#include "model/device.hpp"
#include "os/environment.hpp"

namespace testbay {

struct AmdCard {
  Device device;
  std::string uuid;  // empty if it has none; partitions of one card share theirs
  bool integrated = false;
  Gauge gauge;
};

// Those that this process may open, numbered as ROCm numbers them.
std::vector<AmdCard> find_amd_cards(const Environment& environment);

struct AmdFiles {
  std::vector<std::filesystem::path> render_nodes;  // those that are there
  std::size_t denied = 0;                           // GPUs that a container keeps from this process
};

AmdFiles find_amd_files(const Environment& environment);

}  // namespace testbay
