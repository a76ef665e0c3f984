// Runs a stage's set-up and clean-up commands, one at a time. What set-up leaves running, such as a server,
// lasts until clean-up is over. Clean-up runs even if the runner is killed.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "exec/capture.hpp"
#include "exec/watchdog.hpp"
#include "os/keeper.hpp"
#include "plan/plan.hpp"

namespace testbay {

class HookRunner {
 public:
  HookRunner(EventLoop& loop, const Plan& plan, std::size_t stage, const std::filesystem::path& folder);

  // It stops at the first command that fails.
  void set_up();
  // Every command runs.
  void clean_up();
  // Ends a set-up early. With `everything`, clean-up too.
  void interrupt(bool everything);
  void tick(double now);
  bool is_busy() const { return running_.has_value(); }

  struct Ended {
    std::string failure;  // empty if there was none
    std::string output;
    std::string log;
  };
  std::vector<Ended> take_ended() { return std::exchange(ended_, {}); }

 private:
  void start_next();
  void pump();

  Keeper keeper_;
  std::filesystem::path base_;
  Limits limits_;
  Watchdog watchdog_;
  Capture log_;
  std::string output_;
  std::vector<Command> setup_;
  std::vector<Command> cleanup_;
  std::deque<Command> queue_;
  std::optional<Command> running_;
  bool cleaning_ = false;
  std::vector<Ended> ended_;
};

}  // namespace testbay
