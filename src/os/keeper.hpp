// A keeper is a small process that starts commands for the runner and lets nothing outlive them.
// It kills its whole tree when its socket closes, so even a killed runner leaves nothing behind.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "os/event_loop.hpp"
#include "os/process.hpp"

namespace testbay {

class Keeper {
 public:
  // `on_activity` is called when there may be output to read or an end to poll.
  // The scratch folder is made in `scratch_parent`, or else under TMPDIR.
  Keeper(EventLoop& loop, const std::function<void()>& on_activity,
         const std::filesystem::path& scratch_parent = {});
  Keeper(const Keeper&) = delete;
  Keeper& operator=(const Keeper&) = delete;
  // Returns once the tree and the scratch folder are gone.
  ~Keeper();

  pid_t pid() const { return pid_; }
  // A private folder, which the keeper removes when it ends.
  const std::filesystem::path& scratch() const { return scratch_; }

  // One command at a time. Its input is empty, and its standard output and error share one pipe.
  void run(const Command& command);
  // What the keeper runs before it ends, should the runner be killed. Replaces any earlier will.
  void bequeath(const std::vector<Command>& will);
  void read_output(const ByteSink& sink) { output_->read(sink); }
  // How the command ended, once it and its descendants are gone, unless those are spared.
  std::optional<ProcessEnd> poll();

  // Each of these reaches only processes that are in the keeper's tree.
  void signal_tree(int signal) const;
  void signal_one(pid_t process, int signal) const;
  // Returns whether there was any process to signal.
  bool signal_below(pid_t process, int signal, std::optional<pid_t> except) const;
  void kill_below(pid_t process, std::optional<pid_t> except) const;
  // Stops waiting for a tree that does not die even of SIGKILL, as happens with a stuck driver.
  void abandon();

 private:
  std::filesystem::path scratch_;
  pid_t pid_ = -1;
  std::optional<Source> control_;
  std::optional<Source> output_;
};

// The keeper is this program, started with this first argument.
constexpr std::string_view keeper_argument = "--internal-keeper";
int keeper_main(const std::filesystem::path& scratch);

}  // namespace testbay
