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

namespace keeper_protocol {
enum class Request : char;
}

class Keeper {
 public:
  // `on_activity` is called when there may be output to read or an end to poll.
  // The scratch folder is made in `scratch_parent`, or else under TMPDIR.
  Keeper(EventLoop& loop, const std::function<void()>& on_activity,
         const std::filesystem::path& scratch_parent = {});
  Keeper(const Keeper&) = delete;
  Keeper& operator=(const Keeper&) = delete;
  // Waits only briefly for the tree to be gone. The process waits for the rest when it exits.
  ~Keeper();

  pid_t pid() const { return pid_; }
  // A private folder, which the keeper removes when it ends.
  const std::filesystem::path& scratch() const { return scratch_; }

  // One command at a time. Its input is empty, and its standard output and error share one pipe.
  void run(const Command& command);
  // What the keeper runs before it ends, should the runner be killed. Replaces any earlier will.
  void bequeath(const std::vector<Command>& will);
  // Takes a folder inside the scratch folder away at once, and has the keeper remove it.
  void discard(const std::filesystem::path& folder);
  void read_output(const ByteSink& sink) { output_->read(sink); }
  // How the command ended, once it and its descendants are gone, unless those are spared.
  std::optional<ProcessEnd> poll();

  // Each of these reaches only processes that are in the keeper's tree, and continues any that are stopped.
  void signal_tree(int signal) const;
  void signal_one(pid_t process, int signal) const;
  // Returns whether there was any process to signal.
  bool signal_below(pid_t process, int signal, std::optional<pid_t> except) const;
  void kill_below(pid_t process, std::optional<pid_t> except) const;
  // Stops waiting for a tree that does not die even of SIGKILL, as happens with a stuck driver.
  void abandon();

 private:
  void send(keeper_protocol::Request request, const Command& command);
  void signal_some(const std::vector<pid_t>& some, int signal, const std::vector<pid_t>& tree) const;

  std::filesystem::path scratch_;
  pid_t pid_ = -1;
  std::optional<Source> control_;
  std::optional<Source> output_;
  bool is_connected_ = true;
  bool said_farewell_ = false;
  std::size_t bequests_ = 0;
  unsigned discards_ = 0;
};

// The keeper is this program, started with this first argument.
constexpr std::string_view keeper_argument = "--internal-keeper";
int keeper_main(const std::filesystem::path& scratch);

}  // namespace testbay
