// Estimates how long a lane's jobs take, from those that have run and those that are running.
#pragma once

#include <algorithm>
#include <cstddef>

namespace testbay {

class Pace {
 public:
  // `warmup` is what a new process is expected to spend on its first test beyond the test itself.
  explicit Pace(double warmup) : warmup_(warmup) {}

  void slot_started_in(double seconds) { startup_ = startup_ > 0 ? std::min(startup_, seconds) : seconds; }
  double startup() const { return startup_; }
  // What it costs to have one more process running tests.
  double cost_of_process() const { return startup_ + warmup_; }

  // The part of a job's time that says something about the other jobs.
  double without_startup(double seconds, bool first_in_process) const {
    return std::max(0.0, seconds - (first_in_process ? std::max(warmup_, startup_ / 2) : 0));
  }

  void add_job(double seconds) {
    seconds_ += seconds;
    ++jobs_;
  }
  // Time between jobs, spent on retiring and forking workers.
  void add_overhead(double seconds) { seconds_ += seconds; }

  std::size_t jobs_seen() const { return jobs_; }

  double mean(double running_seconds = 0, std::size_t running = 0) const {
    return (seconds_ + running_seconds) / static_cast<double>(std::max<std::size_t>(1, jobs_ + running));
  }

 private:
  double warmup_;
  double startup_ = 0;
  double seconds_ = 0;
  std::size_t jobs_ = 0;
};

}  // namespace testbay
