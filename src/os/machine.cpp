#include "os/machine.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <vector>

#include "os/clock.hpp"
#include "os/files.hpp"
#include "text/strings.hpp"

namespace testbay {
namespace {

// This process's cgroup and those above it, for a version 1 controller and for version 2.
std::vector<fs::path> cgroup_folders(const fs::path& root, const std::string& controller) {
  std::vector<fs::path> folders = {root / "sys/fs/cgroup"};
  const auto memberships = read_file("/proc/self/cgroup").value_or("");
  for (const auto line : split(memberships, '\n')) {
    const auto [controllers, path] = cut(cut(line, ":").second, ":");
    const auto names = split_list(controllers);
    const bool version_1 = std::ranges::count(names, controller) > 0;
    if (line.empty() || (!version_1 && !names.empty())) continue;
    folders.push_back(root / "sys/fs/cgroup" / (version_1 ? controller : ""));
    for (const auto& part : fs::path(path).relative_path()) folders.push_back(folders.back() / part);
  }
  return folders;
}

std::optional<std::uint64_t> read_field(const fs::path& path, std::string_view name) {
  const auto content = read_file(path).value_or("");
  for (auto line : split(content, '\n')) {
    if (consume(line, name)) return leading_count(trim(line));
  }
  return std::nullopt;
}

}  // namespace

unsigned usable_cores(const fs::path& root) {
  cpu_set_t set;
  std::uint64_t cores =
      ::sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set) : ::sysconf(_SC_NPROCESSORS_ONLN);
  for (const auto& folder : cgroup_folders(root, "cpu")) {
    auto quota = read_number(folder / "cpu.cfs_quota_us");
    auto period = read_number(folder / "cpu.cfs_period_us");
    if (const auto both = read_file(folder / "cpu.max")) {
      quota = to_number<std::uint64_t>(cut(*both, " ").first);
      period = leading_count(cut(*both, " ").second);
    }
    if (quota && period && *period > 0) cores = std::min(cores, (*quota + *period - 1) / *period);
  }
  return std::max(1U, static_cast<unsigned>(cores));
}

std::uint64_t total_memory(const fs::path& root) {
  std::uint64_t total = read_field("/proc/meminfo", "MemTotal:").value_or(0) * 1024;
  for (const auto& folder : cgroup_folders(root, "memory")) {
    for (const char* limit : {"memory.max", "memory.limit_in_bytes"})
      total = std::min(total, read_number(folder / limit).value_or(total));
  }
  return total;
}

std::optional<std::uint64_t> available_memory(const fs::path& root) {
  auto available = read_field("/proc/meminfo", "MemAvailable:");
  if (available) *available *= 1024;
  for (const auto& folder : cgroup_folders(root, "memory")) {
    auto limit = read_number(folder / "memory.max");
    auto used = read_field(folder / "memory.stat", "anon ");  // the page cache can be reclaimed
    if (!limit) {
      limit = read_number(folder / "memory.limit_in_bytes");
      used = read_field(folder / "memory.stat", "total_rss ");
    }
    if (!limit) continue;
    const auto left = *limit - std::min(*limit, used.value_or(0));
    available = std::min(available.value_or(left), left);
  }
  return available;
}

std::uint64_t private_memory(pid_t process) {
  return read_field(fs::path("/proc") / std::to_string(process) / "status", "RssAnon:").value_or(0) * 1024;
}

std::string host_name() {
  std::array<char, 256> name{};
  ::gethostname(name.data(), name.size() - 1);
  return name.data();
}

bool runs_as_root() { return ::geteuid() == 0; }

std::optional<TerminalSize> terminal_size(int fd) {
  winsize size{};
  if (::ioctl(fd, TIOCGWINSZ, &size) != 0) return std::nullopt;
  return size.ws_col == 0 ? TerminalSize{80, 24} : TerminalSize{size.ws_col, size.ws_row};
}

void prepare_process() {
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; ++fd) {
    if (::fcntl(fd, F_GETFD) < 0) ::open("/dev/null", O_RDWR);
  }
  std::signal(SIGCHLD, SIG_DFL);
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  watch_for_pauses();
}

}  // namespace testbay
