// Work that may block, kept off the event loop.
#pragma once

#include <functional>
#include <memory>
#include <thread>

namespace testbay {

// With every signal blocked, so that it cannot take one that is meant for the loop.
std::thread start_thread(std::function<void()> work);

class Turns;

// Runs code that was written to wait, such as the planning of a suite, in turns with the loop: only one of
// the two runs at a time, so they may share any state. The code gives up its turn wherever it calls
// `waiting`.
class SideTask {
 public:
  explicit SideTask(std::function<void()> work);
  SideTask(const SideTask&) = delete;
  SideTask& operator=(const SideTask&) = delete;
  // Unwinds unfinished work, once the `waiting` that it is in has returned.
  ~SideTask();

  // Gives the work its turn, unless it is still waiting. Returns whether it has ended, or throws its
  // exception.
  bool advance();

 private:
  std::unique_ptr<Turns> turns_;
  std::thread thread_;
};

// Calls `wait`. Within a SideTask the loop runs meanwhile, so `wait` must touch nothing that the loop does.
void waiting(const std::function<void()>& wait);

}  // namespace testbay
