// How a batch driver's workers are started and followed: as one local process, or as ranks under a launcher.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "exec/driver.hpp"
#include "frameworks/framework.hpp"

namespace testbay {

// How a batch's worker has ended.
struct Ending {
  std::optional<ProcessEnd> program;  // empty if the tool ended first
  std::string account;                // as in "the program exited with status 3"
  Closing closing;
  bool was_stopped = false;  // by the transport, for a cause that it has reported
  bool was_refused = false;  // it was not the launch that was asked for
};

class Transport {
 public:
  virtual ~Transport() = default;

  virtual BatchFramework& framework() = 0;

  // Empty if the framework lists its tests without a process.
  virtual std::optional<Command> start_listing() = 0;
  // Throws an Error.
  virtual report::Listed read_listing(const ProcessEnd& end) = 0;

  struct Launch {
    std::unique_ptr<Batch> batch;  // it must not outlive the next `forget_worker`
    Command command;
  };
  virtual Launch start_batch(const std::vector<const Job*>& jobs, const BatchPlace& place) = 0;
  virtual Ending read_ending(const ProcessEnd& outermost, const std::optional<std::string>& timed_out) = 0;
  // Adds what only the transport knows of a test, which is named by its place in the batch.
  virtual void add_evidence(std::size_t /*test*/, Attempt& /*attempt*/,
                            const std::function<Capture&()>& /*log*/) {}
  // The message, and whatever output may explain it.
  virtual std::string with_cause(const std::string& message) const = 0;
  virtual void forget_worker() {}

  // Called at every tick. Returns whether there may be news.
  virtual bool look() { return false; }
  virtual void enforce(Watchdog::Step step) = 0;
};

std::unique_ptr<Transport> new_local_transport(const SlotParts& slot);
std::unique_ptr<Transport> new_rank_transport(const SlotParts& slot);

inline std::vector<const Test*> tests_of(const std::vector<const Job*>& jobs) {
  std::vector<const Test*> tests;
  tests.reserve(jobs.size());
  for (const Job* job : jobs) tests.push_back(&job->test);
  return tests;
}

}  // namespace testbay
