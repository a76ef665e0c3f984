// Runs a plan. The dispatcher alone changes the state of a run: it passes the slots' reports to the judge
// and the scheduler, carries out what they decide, and publishes events in the one order that all see.
#pragma once

#include <filesystem>

#include "model/event.hpp"
#include "model/history.hpp"
#include "plan/plan.hpp"

namespace testbay {

class Observer {
 public:
  virtual ~Observer() = default;

  virtual void observe(Event event) = 0;
  // Called whenever the run is about to wait. Returns false if nobody is reading any more.
  virtual bool flush() = 0;
};

// Logs go into `folder`. Returns once no process is left, with the event that ends the run.
event::RunEnded dispatch(Plan& plan, const std::filesystem::path& folder, History& history,
                         Observer& observer);

}  // namespace testbay
