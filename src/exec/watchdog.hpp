// A time limit, and the steps by which a process that passes it is ended.
#pragma once

#include <csignal>
#include <limits>
#include <optional>
#include <utility>

#include "os/keeper.hpp"
#include "verdict/death.hpp"

namespace testbay {

class Watchdog {
 public:
  enum class Step { expire, terminate, kill, give_up };
  using Cause = StopCause;

  explicit Watchdog(double grace) : grace_(grace) {}

  // Has no effect once the process is being ended.
  void arm(double deadline) {
    if (!cause_) due_ = deadline;
  }
  void disarm() { arm(never); }
  // For time that the process has spent waiting for the runner.
  void postpone(double seconds) { arm(due_ + seconds); }
  bool is_due(double time) const { return time >= due_; }
  // For the next process.
  void reset() { *this = Watchdog(grace_); }

  // Skips ahead to a step, unless the process has already got further.
  void stop(Cause cause, Step step, double at) {
    if (cause_ && step < step_) return;
    if (!cause_) cause_ = cause;
    step_ = step;
    due_ = at;
  }

  std::optional<Cause> cause() const { return cause_; }

  // The step that is due now, if any.
  std::optional<Step> poll(double now) {
    if (!is_due(now)) return std::nullopt;
    if (!cause_) cause_ = Cause::timeout;
    switch (step_) {
      case Step::expire: return advance(Step::terminate, now + time_to_print_stacks);
      case Step::terminate: return advance(Step::kill, now + grace_);
      case Step::kill: return advance(Step::give_up, now + time_to_die);
      case Step::give_up: break;
    }
    return advance(Step::give_up, never);
  }

 private:
  static constexpr double never = std::numeric_limits<double>::infinity();
  static constexpr double time_to_print_stacks = 0.2;
  static constexpr double time_to_die = 30;

  Step advance(Step next, double due) {
    due_ = due;
    return std::exchange(step_, next);
  }

  double grace_;
  double due_ = never;
  Step step_ = Step::expire;
  std::optional<Cause> cause_;
};

// Carries a step out on all the keeper's processes.
inline void take_step(Watchdog::Step step, Keeper& keeper) {
  if (step != Watchdog::Step::expire)
    keeper.signal_tree(step == Watchdog::Step::terminate ? SIGTERM : SIGKILL);
  if (step == Watchdog::Step::give_up) keeper.abandon();
}

}  // namespace testbay
