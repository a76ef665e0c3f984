// What this process may use of the machine, and how it sits in its terminal.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

namespace testbay {

// The cores allowed by the affinity mask and by cgroup quotas. `root` holds sys/.
unsigned usable_cores(const std::filesystem::path& root);

// The host memory that there is, within cgroup limits.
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

// Undoes what a parent may have left odd (closed standard streams, an ignored SIGCHLD), and makes a
// closed pipe or a file size limit an error to report instead of a signal. Starts to watch for pauses.
void prepare_process();

}  // namespace testbay
