// The keepers that this process has started. Every other child is an orphan of a keeper that was killed, or
// was inherited from the process that became this one.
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

  // Returns what `spawn` does.
  pid_t add(const std::function<pid_t()>& spawn);
  // For a keeper that has been told to end, and may take `seconds` to. Waits only if it `is_dead`.
  void dismiss(pid_t keeper, const std::filesystem::path& scratch, double seconds, bool is_dead);

 private:
  struct Dismissed {
    pid_t pid;
    std::filesystem::path scratch;
    double deadline;
  };

  KeeperRegistry();
  // Returns whether it has ended. Does the clean-up of one that was killed.
  bool reap(const Dismissed& keeper, bool waits);

  std::mutex mutex_;
  std::set<pid_t> children_;
  std::vector<Dismissed> dismissed_;
};

}  // namespace testbay
