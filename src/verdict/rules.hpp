// The rules that turn a job's attempts into an outcome, or ask for another attempt. No state, no clock.
#pragma once

#include <set>
#include <string>
#include <variant>
#include <vector>

#include "model/result.hpp"

namespace testbay {

// What is known beyond the attempts themselves.
struct Circumstances {
  // It first failed or skipped in a worker that had not run all the earlier tests of its file.
  bool split_from_file = false;
  std::string stands_alone;         // the evidence that it does not need those tests; empty if there is none
  bool follows_failure = false;     // it first failed after another test had failed in its worker
  bool file_needs_order = false;    // another test has shown that of its file
  bool forks_unsafe = false;        // another test has shown that of its suite
  bool usually_apart = false;       // its framework would have given it a process to itself
  bool worker_spoils = false;       // another test has shown that of the worker in which it first failed
  bool wants_trace = false;         // it has a finding whose host backtrace nobody has taken
  bool may_look_elsewhere = false;  // it can be tried in a worker that has run other tests
  bool owes_replay = false;         // in the run that this one reruns, it failed only after other tests
  bool is_stopped = false;          // the run is ending early
  unsigned retries = 0;             // it has at least this many more attempts to pass in
  std::set<Purpose> refused;        // attempts that cannot be had: no budget, or no worker
};

enum class Lesson { none, file_needs_order, forks_unsafe, needs_own_process };

namespace step {
struct Settle {
  Result result;  // less its lane, id and attempts
  Lesson lesson = Lesson::none;
};
struct Try {
  Purpose purpose;
};
// It has both failed and passed, and neither order nor a fork explains it. Replays have to.
struct Unexplained {};
}  // namespace step

using Step = std::variant<step::Settle, step::Try, step::Unexplained>;

// There must be at least one attempt.
Step next_step(const std::vector<Attempt>& attempts, const Circumstances& circumstances);

// These are for a test that has both failed and passed.
// Replays have shown that it fails after this test, which itself fails the run.
Result settle_excused(const std::vector<Attempt>& attempts, const std::string& culprit);
// No earlier test explains it.
Result settle_flaky(const std::vector<Attempt>& attempts);
// Under --confirm quick, which makes no replays.
Result settle_unsearched(const std::vector<Attempt>& attempts);
// Its replays never ended, so its failure stands.
Result settle_cut_short(const std::vector<Attempt>& attempts);
// It passes alone, and fails after these tests, of which none fails the run.
Result settle_order_dependent(const std::vector<Attempt>& attempts, const std::string& id,
                              std::vector<std::string> culprits);

bool all_failures_forked(const std::vector<Attempt>& attempts);

}  // namespace testbay
