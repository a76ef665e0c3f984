// The one list of this process's keepers, which it reaps. Any other child was either inherited at exec, and
// is left alone, or is an orphan of a killed keeper, and is killed. Safe to use from several threads.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <mutex>
#include <set>
#include <vector>

namespace testbay {

class KeeperRegistry {
 public:
  static KeeperRegistry& instance();
  KeeperRegistry(const KeeperRegistry&) = delete;
  KeeperRegistry& operator=(const KeeperRegistry&) = delete;
  // At the process's exit. Waits for the dismissed keepers, and kills those that pass their time.
  ~KeeperRegistry();

  // Calls `spawn` under the lock, so that the new keeper is never taken for an orphan. Returns its pid.
  pid_t add(const std::function<pid_t()>& spawn);
  // Records that a keeper has been told to end within `seconds`. Blocks only to reap one that `is_dead`.
  void dismiss(pid_t keeper, const std::filesystem::path& scratch, double seconds, bool is_dead);

 private:
  struct Dismissed {
    pid_t pid;
    std::filesystem::path scratch;
    double deadline;
  };

  KeeperRegistry();
  // Returns whether the keeper has ended. If it was killed, kills its orphans and removes its folder.
  bool reap(const Dismissed& keeper, bool waits);

  std::mutex mutex_;
  std::set<pid_t> children_;
  std::vector<Dismissed> dismissed_;
};

}  // namespace testbay
