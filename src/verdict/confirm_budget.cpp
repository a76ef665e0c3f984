#include "verdict/confirm_budget.hpp"

#include "verdict/tool_effects.hpp"

namespace testbay {
namespace {

// Trials in new workers: the first few are always allowed, and more while they have taken little time.
constexpr unsigned trials_always = 8;
constexpr unsigned dear_trials_always = 2;
constexpr unsigned trials_at_most = 64;
constexpr double free_seconds = 1;
constexpr double share_of_test_time = 0.05;
// A trial in a used worker costs only the test's own time, so time alone limits their number.
constexpr unsigned warm_trials_always = 16;
constexpr double free_warm_seconds = 0.25;

constexpr unsigned most_comparisons = 16;
constexpr unsigned most_tries_of_guard = 4;
constexpr std::size_t most_traces = 16;
// Until it is traced, a finding of guard's has no kernel, and so cannot be told from another.
constexpr unsigned most_guard_traces = 64;

// One search takes about twice as long as the tests that it replays, and one or two dozen workers.
constexpr unsigned most_replays = 400;
constexpr unsigned most_fruitless_searches = 8;
constexpr double free_replay_seconds = 120;
constexpr double replay_share_of_test_time = 3;

}  // namespace

ConfirmBudget::Account* ConfirmBudget::account_for(Purpose purpose) {
  if (purpose == Purpose::traced || purpose == Purpose::retry) return nullptr;
  if (purpose == Purpose::replay) return &replays_;
  if (purpose == Purpose::elsewhere) return &used_workers_;
  return is_comparison(purpose) ? &comparisons_ : &new_workers_;
}

void ConfirmBudget::trial_began(Purpose purpose) {
  ++running_;
  if (Account* account = account_for(purpose)) ++account->running;
}

void ConfirmBudget::trial_ended(Purpose purpose, bool was_fruitless, double seconds) {
  --running_;
  Account* account = account_for(purpose);
  if (account == nullptr) return;
  --account->running;
  if (!was_fruitless && purpose != Purpose::replay) return;
  ++account->spent;
  account->seconds += seconds;
}

// The next trial, and each that is running, is expected to take as long as those that have ended.
bool ConfirmBudget::has_time_for_another(const Account& account, double allowance) const {
  return account.spent > 0 && account.seconds / account.spent * (account.spent + account.running + 1) <=
                                  allowance + share_of_test_time * test_seconds_;
}

bool ConfirmBudget::allows(Purpose purpose, bool is_dear) const {
  if (purpose == Purpose::elsewhere)
    return used_workers_.spent + used_workers_.running < warm_trials_always ||
           has_time_for_another(used_workers_, free_warm_seconds);
  // Without this trial, a test that its neighbours have left no memory would fail.
  if (purpose == Purpose::exclusive) return new_workers_.spent < trials_at_most;
  const unsigned count = new_workers_.spent + new_workers_.running;
  return count < (is_dear ? dear_trials_always : trials_always) ||
         (count < trials_at_most && has_time_for_another(new_workers_, free_seconds));
}

bool ConfirmBudget::allows_comparison(bool has_tool) const {
  return comparisons_.spent < (has_tool ? most_comparisons : most_tries_of_guard);
}

bool ConfirmBudget::allows_replays() const {
  return replays_.spent < most_replays && fruitless_searches_ < most_fruitless_searches &&
         replays_.seconds <= free_replay_seconds + replay_share_of_test_time * test_seconds_;
}

bool ConfirmBudget::claim_trace(const Attempt& attempt) {
  bool claimed = false;
  for (const auto& finding : attempt.findings) {
    // racecheck's analysis gives no host backtrace. Its other mode is worth a trial only to learn whose race
    // it is.
    if (finding.kind == finding_kind::race && attempt.under.race_may_be_outside)
      claimed = claimed || !races_of_tests_.contains(finding.origin());
    if (finding.kind == finding_kind::race || finding.kind == finding_kind::tool_error) continue;
    if (finding.lacks_places && finding.kernel.empty()) return ++guard_traces_ <= most_guard_traces;
    const bool is_new = traced_.size() < most_traces && traced_.insert(finding.key()).second;
    claimed = claimed || (is_new && (finding.host_stack.empty() || finding.lacks_places));
  }
  return claimed;
}

}  // namespace testbay
