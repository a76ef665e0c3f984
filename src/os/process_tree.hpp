// Finding and ending the descendants of a process.
#pragma once

#include <sys/types.h>

#include <limits>
#include <optional>
#include <set>
#include <vector>

#include "os/process.hpp"

namespace testbay {

// Orphans below this process become its children instead of init's, so none can leave its tree.
void become_subreaper();

// Empty if the process is gone.
std::optional<pid_t> parent_of(pid_t process);

// The processes below `root`, zombies included, less those in `spared` and all below them.
std::vector<pid_t> descendants(pid_t root, const std::set<pid_t>& spared = {});

void signal_all(const std::vector<pid_t>& pids, int signal);
// Sends SIGCONT only to those that are stopped. A running launcher would forward it and print a message, and
// it would cancel the SIGSTOP with which a debugger or a leak checker attaches.
void continue_stopped(const std::vector<pid_t>& pids);

std::vector<pid_t> own_descendants();
void signal_own_tree(int signal);
// Reaps the children that have ended, without waiting. Returns how `child` did, if it is one of them.
std::optional<ProcessEnd> reap_children(pid_t child);

// For a subreaper: kills and reaps everything below this process, except the spared trees.
void kill_own_tree(const std::set<pid_t>& spared = {},
                   double within_seconds = std::numeric_limits<double>::infinity());

}  // namespace testbay
