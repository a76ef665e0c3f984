#include "os/process_tree.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <map>

#include "os/clock.hpp"
#include "os/files.hpp"
#include "text/strings.hpp"

namespace testbay {
namespace {

std::multimap<pid_t, pid_t> children_by_parent() {
  std::multimap<pid_t, pid_t> children;
  std::error_code error;
  for (fs::directory_iterator entry("/proc", error), end; !error && entry != end; entry.increment(error)) {
    const auto pid = to_number<pid_t>(entry->path().filename().native());
    if (!pid) continue;
    if (const auto parent = parent_of(*pid)) children.emplace(*parent, *pid);
  }
  return children;
}

// "state parent ...", which follows a name that can hold anything.
std::string status_of_process(pid_t process) {
  const auto stat = read_file("/proc/" + std::to_string(process) + "/stat").value_or("");
  return std::string(cut_last(stat, ") ").second);
}

bool has_children() {
  siginfo_t info{};
  return ::waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

}  // namespace

void become_subreaper() { ::prctl(PR_SET_CHILD_SUBREAPER, 1); }

std::optional<pid_t> parent_of(pid_t process) {
  const auto status = status_of_process(process);
  return to_number<pid_t>(cut(cut(status, " ").second, " ").first);
}

std::vector<pid_t> descendants(pid_t root, const std::set<pid_t>& spared) {
  auto children = children_by_parent();
  std::vector<pid_t> found = {root};
  for (std::size_t i = 0; i < found.size(); ++i) {
    const auto [first, last] = children.equal_range(found[i]);
    for (auto child = first; child != last; ++child) {
      if (!spared.contains(child->second)) found.push_back(child->second);
    }
    children.erase(first, last);  // /proc is no snapshot, so it can show a cycle
  }
  found.erase(found.begin());
  return found;
}

void signal_all(const std::vector<pid_t>& pids, int signal) {
  for (const pid_t pid : pids) ::kill(pid, signal);
}

void continue_stopped(const std::vector<pid_t>& pids) {
  for (const pid_t pid : pids) {
    if (status_of_process(pid).starts_with('T')) ::kill(pid, SIGCONT);
  }
}

std::vector<pid_t> own_descendants() { return descendants(::getpid()); }

void signal_own_tree(int signal) { signal_all(own_descendants(), signal); }

std::optional<ProcessEnd> reap_children(pid_t child) {
  int status = 0;
  for (pid_t ended = 0; (ended = ::waitpid(-1, &status, WNOHANG)) > 0;) {
    if (ended == child) return ProcessEnd::from_wait_status(status);
  }
  return std::nullopt;
}

void kill_own_tree(const std::set<pid_t>& spared, double within_seconds) {
  const double deadline = now() + within_seconds;
  // In rounds, since a process can fork between being seen and being killed.
  for (useconds_t pause = 200; has_children() && now() < deadline;
       pause = std::min<useconds_t>(pause * 2, 50'000)) {
    const auto left = descendants(::getpid(), spared);
    if (left.empty() && !spared.empty()) return;
    bool any_ours = left.empty();
    for (const pid_t pid : left) any_ours = ::kill(pid, SIGKILL) == 0 || any_ours;
    if (!any_ours) return;  // started through sudo or the like: waiting would never end
    ::usleep(pause);
    for (const pid_t pid : left) ::waitpid(pid, nullptr, WNOHANG);
  }
}

}  // namespace testbay
