// This process's share of the machine, its terminal, and its set-up at the start.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

namespace testbay {

// The cores allowed by the affinity mask and by cgroup quotas. `root` holds sys/.
unsigned usable_cores(const std::filesystem::path& root);

// The total host memory, within cgroup limits.
std::uint64_t total_memory(const std::filesystem::path& root);
// The host memory that can still be taken, within cgroup limits.
std::optional<std::uint64_t> available_memory(const std::filesystem::path& root);

// The host memory that a process holds, less the files that it maps.
std::uint64_t private_memory(pid_t process);

std::string host_name();
bool runs_as_root();

struct TerminalSize {
  unsigned columns = 0;
  unsigned rows = 0;
};
// Empty if the descriptor is not a terminal.
std::optional<TerminalSize> terminal_size(int fd);

// Call once at the start. Reopens closed standard streams and restores SIGCHLD, since a parent may leave them
// otherwise. Turns SIGPIPE and SIGXFSZ into errors that can be reported. Starts to watch for pauses.
void prepare_process();

}  // namespace testbay
