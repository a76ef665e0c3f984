#include "os/keeper_registry.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "os/clock.hpp"
#include "os/files.hpp"
#include "os/process_tree.hpp"

namespace testbay {

KeeperRegistry& KeeperRegistry::instance() {
  static KeeperRegistry registry;
  return registry;
}

KeeperRegistry::KeeperRegistry() {
  const auto inherited = own_descendants();
  children_.insert(inherited.begin(), inherited.end());
  become_subreaper();
}

KeeperRegistry::~KeeperRegistry() {
  constexpr double time_to_die = 5;
  for (const Dismissed& keeper : dismissed_) {
    while (!reap(keeper, false) && now() < keeper.deadline + time_to_die) {
      continue_stopped({keeper.pid});
      if (now() >= keeper.deadline) ::kill(keeper.pid, SIGKILL);
      ::usleep(500);
    }
  }
}

pid_t KeeperRegistry::add(const std::function<pid_t()>& spawn) {
  const std::scoped_lock lock(mutex_);
  const pid_t pid = spawn();
  if (pid > 0) children_.insert(pid);
  return pid;
}

void KeeperRegistry::dismiss(pid_t keeper, const fs::path& scratch, double seconds, bool is_dead) {
  const std::scoped_lock lock(mutex_);
  dismissed_.push_back({keeper, scratch, now() + seconds});
  std::erase_if(dismissed_, [&](const Dismissed& one) { return reap(one, is_dead && one.pid == keeper); });
}

bool KeeperRegistry::reap(const Dismissed& keeper, bool waits) {
  constexpr double time_for_orphans_to_die = 5;
  int status = 0;
  if (::waitpid(keeper.pid, &status, waits ? 0 : WNOHANG) == 0) return false;
  children_.erase(keeper.pid);
  if (status != 0) {
    kill_own_tree(children_, time_for_orphans_to_die);
    remove_folder(keeper.scratch);
  }
  return true;
}

}  // namespace testbay
