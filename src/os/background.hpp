// Work that may block, kept off the event loop.
#pragma once

#include <functional>
#include <memory>
#include <thread>

namespace testbay {

// Starts a thread with every signal blocked, so that it cannot take one that is meant for the loop.
std::thread start_thread(std::function<void()> work);

class Turns;

// Runs blocking code, such as the planning of a suite, on a thread that it owns. That thread and the event
// loop take turns and never run at once, so they share state without locks. A turn ends at `waiting`.
class SideTask {
 public:
  explicit SideTask(std::function<void()> work);
  SideTask(const SideTask&) = delete;
  SideTask& operator=(const SideTask&) = delete;
  // Waits for a call of `waiting` to return, and then cancels unfinished work by throwing through it.
  ~SideTask();

  // Gives the work a turn, unless it is waiting. Returns whether it has ended; rethrows its exception.
  bool advance();

 private:
  std::unique_ptr<Turns> turns_;
  std::thread thread_;
};

// Calls `wait`. In a SideTask the loop runs meanwhile, so `wait` must not touch any state of the loop's.
void waiting(const std::function<void()>& wait);

}  // namespace testbay
