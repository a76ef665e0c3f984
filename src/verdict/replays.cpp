#include "verdict/replays.hpp"

#include <algorithm>

namespace testbay {
namespace {

// Each round then rules out 7 of every 8 tests. A wider one would save few rounds for many more workers.
constexpr unsigned widest_round = 7;

bool is_failure(const Attempt& attempt) { return fails_run(attempt.outcome) && !attempt.crowded_out; }

}  // namespace

Replays::Replays(const Jobs& jobs, const WorkerLog& log, const KnownFailures& failures,
                 unsigned trials_at_once)
    : jobs_(jobs), log_(log), failures_(failures), width_(std::clamp(trials_at_once, 1U, widest_round)) {}

bool Replays::begin(JobId job, const std::vector<Attempt>& attempts) {
  Inquiry& inquiry = inquiries_[job];
  const auto failure = std::ranges::find_if(attempts, is_failure);
  // A timeout is too dear to replay.
  const bool needs_no_replay = std::ranges::any_of(attempts, [](const Attempt& attempt) {
    return is_failure(attempt) && (attempt.position == 0 || attempt.outcome == Outcome::timeout);
  });
  const bool was_replayed = jobs_[job].test.own_process != OwnProcess::no &&
                            std::ranges::count(attempts, Purpose::replay, &Attempt::purpose) > 0;
  if (failure == attempts.end() || needs_no_replay || was_replayed) {
    inquiry.explanation = Explanation{};
    return false;
  }
  inquiry.failure.worker = failure->worker;
  inquiry.failure.position = failure->position;
  return true;
}

bool Replays::is_searching(JobId job) const {
  const auto found = inquiries_.find(job);
  return found != inquiries_.end() && !found->second.explanation;
}

bool Replays::must_wait(JobId job) const {
  const auto other = searching_.find(inquiries_.at(job).failure.worker);
  return other != searching_.end() && other->second != job;
}

void Replays::start_search(JobId job, Inquiry& inquiry) {
  const Sequence earlier = log_.ran_before(job, inquiry.failure);
  const auto can_excuse = [&](JobId other) { return failures_.can_excuse(other); };
  Sequence known;
  Sequence failing;
  std::ranges::copy_if(earlier, std::back_inserter(known),
                       [&](JobId other) { return culprits_.contains(other); });
  std::ranges::copy_if(earlier, std::back_inserter(failing), can_excuse);
  inquiry.known = known;
  // A test that is blamed already, and has been shown to spoil a worker, need not be shown to again.
  if (std::ranges::any_of(known, can_excuse)) return end(job, false);
  // Replays side by side run the test beside itself. Where retries could excuse a failure that this causes,
  // or the test has said that it shares something, they take turns.
  const bool takes_turns = jobs_[job].retries > 0 || jobs_[job].test.ordering;
  inquiry.search.emplace(earlier, known.empty() ? failing : known, known.size() == 1,
                         takes_turns ? 1 : width_);
  searching_[inquiry.failure.worker] = job;
}

std::vector<Sequence> Replays::next_round(JobId job, const ConfirmBudget& budget) {
  Inquiry& inquiry = inquiries_.at(job);
  if (!inquiry.search) start_search(job, inquiry);
  // Retries excuse a test only once it is known not to depend on order, so its search is always finished.
  if (inquiry.search && !budget.allows_replays() && jobs_[job].retries == 0) end(job, true);
  if (!inquiry.search) return {};
  std::vector<Sequence> round = inquiry.search->probes();
  for (Sequence& replay : round) replay.push_back(job);
  inquiry.round.assign(round.size(), std::nullopt);
  return round;
}

void Replays::observe(JobId job, std::size_t index, const Attempt& attempt) {
  inquiries_.at(job).round.at(index) = is_failure(attempt);
}

void Replays::end_round(JobId job, ConfirmBudget& budget) {
  Inquiry& inquiry = inquiries_.at(job);
  if (!inquiry.search || inquiry.round.empty()) return;
  std::vector<bool> failures;
  for (const std::optional<bool>& failed : std::exchange(inquiry.round, {})) {
    if (!failed) return end(job, true);
    failures.push_back(*failed);
  }
  inquiry.search->observe(failures);
  if (!inquiry.search->probes().empty()) return;
  if (inquiry.search->culprits().empty()) budget.count_fruitless_search();
  end(job, false);
}

void Replays::cut_short(JobId job) { end(job, true); }

void Replays::end(JobId job, bool is_cut_short) {
  Inquiry& inquiry = inquiries_.at(job);
  if (!must_wait(job)) searching_.erase(inquiry.failure.worker);
  Sequence culprits = inquiry.known;
  if (const auto search = std::exchange(inquiry.search, std::nullopt)) {
    if (!is_cut_short || !search->culprits().empty()) culprits = search->culprits();
    if (!is_cut_short && culprits.size() == 1) culprits_.insert(culprits[0]);
  }
  inquiry.explanation = {std::move(culprits), is_cut_short};
}

const Replays::Explanation* Replays::explanation(JobId job) const {
  const auto found = inquiries_.find(job);
  if (found == inquiries_.end()) return nullptr;
  const auto& explanation = found->second.explanation;
  return explanation ? &*explanation : nullptr;
}

void Replays::forget(JobId job) {
  if (is_searching(job)) end(job, true);
  inquiries_.erase(job);
}

}  // namespace testbay
