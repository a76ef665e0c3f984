// How much of a device's memory is in use, and by whom.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

namespace testbay {

struct Usage {
  bool answers = true;
  std::optional<std::uint64_t> used;
  // In a container these can be the host's pids, which match no process here.
  std::vector<std::pair<pid_t, std::uint64_t>> processes;
};

// Reads one device's usage now. Empty for a device that has no way to tell.
using Gauge = std::function<Usage()>;

}  // namespace testbay
