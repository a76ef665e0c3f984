// What it means for a test that its process has ended before the test did.
#pragma once

#include <optional>
#include <string>

#include "model/result.hpp"
#include "os/process.hpp"

namespace testbay {

// Why the runner is ending a process.
enum class StopCause {
  timeout,
  interrupt,
  abandoned,  // nothing more that the process does would count
};

struct Death {
  enum class Kind {
    killed,        // the test's own process, by a signal or in a way that is not known
    exited,        // the test's own process, with a status
    tool_ended,    // the tool around it ended first
    wrong_launch,  // the launcher did not start the ranks that were asked for
  };
  Kind kind = Kind::killed;
  std::string account;  // as in "the worker exited with status 3", or "timed out after 5 s"
  std::optional<StopCause> cause = {};
};

struct DeathVerdict {
  Outcome outcome = Outcome::crashed;
  std::string message;
};

// `program` is how the test's own process ended. It is empty if the tool ended first.
Death::Kind kind_of_death(const std::optional<ProcessEnd>& program);

// For Python workers, batches and ranks alike.
DeathVerdict classify_death(Death death);

// Whether the outcome may come from a SIGTERM that was meant for the whole run.
bool was_terminated(Outcome outcome, std::string_view message);
// Whether the test never got to decide its own outcome, so that it may well be one that skips. It reads
// messages, because it also has to work on results from a journal.
bool was_never_judged(const Result& result);

}  // namespace testbay
