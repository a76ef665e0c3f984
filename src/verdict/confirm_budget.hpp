// Limits what one lane spends on trials, so that a run with many failures costs about what a green one does.
//
// Only fruitless trials count: those in which every test has failed again, and which have so changed nothing.
#pragma once

#include <set>
#include <string>

#include "model/result.hpp"

namespace testbay {

class ConfirmBudget {
 public:
  void add_test_time(double seconds) { test_seconds_ += seconds; }
  void trial_began(Purpose purpose);
  // `seconds` includes the start of its worker.
  void trial_ended(Purpose purpose, bool was_fruitless, double seconds);

  unsigned running() const { return running_; }
  // Of those, the ones in used workers if the purpose is `elsewhere`, and else the confirming ones in new
  // workers.
  unsigned running(Purpose like) const {
    return (like == Purpose::elsewhere ? used_workers_ : new_workers_).running;
  }
  // `is_dear`: the trial has to start a framework on a GPU, which takes seconds, for a test that merely
  // failed.
  bool allows(Purpose purpose, bool is_dear) const;
  bool allows_comparison(bool has_tool) const;
  // Whether a search for a culprit may have another round.
  bool allows_replays() const;
  void count_fruitless_search() { ++fruitless_searches_; }

  // Whether any of the attempt's findings is worth a trial for its host backtrace. Each is so only once.
  bool claim_trace(const Attempt& attempt);
  // A trace has shown that the race is a test's own, and not its suite's.
  void know_race(const Finding& race) { races_of_tests_.insert(race.origin()); }

 private:
  struct Account {
    unsigned running = 0;
    unsigned spent = 0;
    double seconds = 0;
  };

  Account* account_for(Purpose purpose);
  bool has_time_for_another(const Account& account, double allowance) const;

  double test_seconds_ = 0;
  unsigned running_ = 0;
  Account new_workers_;
  Account used_workers_;
  // These are counted apart, so that they never keep a failure unconfirmed.
  Account comparisons_;
  Account replays_;
  unsigned fruitless_searches_ = 0;
  std::set<std::string> traced_;
  unsigned guard_traces_ = 0;
  std::set<std::string> races_of_tests_;
};

}  // namespace testbay
