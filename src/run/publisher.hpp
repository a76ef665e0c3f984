// Passes events on to the observer, in the one order that all see.
#pragma once

#include <set>
#include <string>

#include "model/job.hpp"
#include "os/clock.hpp"
#include "run/observer.hpp"

namespace testbay {

class Publisher {
 public:
  Publisher(const Jobs& jobs, Observer& observer) : jobs_(jobs), observer_(observer) {}

  // The time in events: seconds since the run started.
  double elapsed() const { return now() - started_; }

  // Takes an event that names its job by id. Observers know a job by its number, and know no satisfied job.
  void publish(Event event) {
    if (JobId* job = job_in(event)) {
      if (jobs_[*job].is_satisfied) return;
      *job = jobs_[*job].number;
    }
    observer_.observe(std::move(event));
  }

  void note(std::string text) { publish(event::Note{std::move(text)}); }
  void note_once(const std::string& text) {
    if (notes_.insert(text).second) note(text);
  }

 private:
  const Jobs& jobs_;
  Observer& observer_;
  double started_ = now();
  std::set<std::string> notes_;
};

}  // namespace testbay
