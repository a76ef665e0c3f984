#include "os/clock.hpp"

#include <algorithm>
#include <chrono>
#include <mutex>
#include <thread>
#include <vector>

#include "os/background.hpp"

namespace testbay {
namespace {

constexpr double read_every = 0.1;
constexpr double shortest_pause = 0.5;

class PausingClock {
 public:
  void start() {
    const std::scoped_lock lock(mutex_);
    last_reading_ = machine_time();
  }

  double now() {
    const std::scoped_lock lock(mutex_);
    const double time = read_clock();
    return time - (pauses_.empty() ? 0 : pauses_.back().total);
  }

  // Processes are continued one by one, so a time just before a pause's end counts as after it.
  double convert(double time) {
    const std::scoped_lock lock(mutex_);
    time = std::min(time, read_clock());
    for (auto pause = pauses_.rbegin(); pause != pauses_.rend(); ++pause) {
      if (time >= pause->end - shortest_pause) return time - pause->total;
    }
    return time;
  }

 private:
  struct Pause {
    double end;
    double total;  // of this one and all before it
  };

  double read_clock() {
    const double time = machine_time();
    if (last_reading_ == 0) return time;
    if (const double gap = time - last_reading_; gap > shortest_pause)
      pauses_.push_back({time, (pauses_.empty() ? 0 : pauses_.back().total) + gap - read_every});
    return last_reading_ = time;
  }

  std::mutex mutex_;
  double last_reading_ = 0;
  std::vector<Pause> pauses_;
};

// Never destroyed, since its thread goes on until the process has ended.
PausingClock& pausing_clock() {
  static auto* const clock = new PausingClock;
  return *clock;
}

}  // namespace

double now() { return pausing_clock().now(); }

double machine_time() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

double from_machine_time(double time) { return pausing_clock().convert(time); }

double time_of_day() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

void watch_for_pauses() {
  pausing_clock().start();
  start_thread([] {
    for (;; now()) std::this_thread::sleep_for(std::chrono::duration<double>(read_every));
  }).detach();
}

}  // namespace testbay
