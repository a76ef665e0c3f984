// A test that has both failed and passed: the tests that ran before its failure are replayed, to find the
// cause.
#include <algorithm>

#include "run/judging/judge.hpp"
#include "text/strings.hpp"

namespace testbay {
namespace {

// For each lane. One search takes about twice as long as the tests that it replays, and a dozen workers.
constexpr unsigned most_replays = 200;
constexpr unsigned most_fruitless_searches = 8;
constexpr double replay_seconds = 120;
constexpr double replay_share_of_test_time = 3;

bool is_failure(const Attempt& attempt) { return fails_run(attempt.outcome) && !attempt.crowded_out; }

}  // namespace

// A batch's verdicts can come out of order, and a place whose test has none yet holds another's.
std::vector<JobId> Judge::run_before(JobId job, const Attempt& attempt) const {
  const auto& ran = run_by_worker_.at(attempt.worker);
  std::set<JobId> seen = {job};
  std::vector<JobId> earlier;
  std::copy_if(ran.begin(), ran.begin() + std::min<std::ptrdiff_t>(attempt.position, std::ssize(ran)),
               std::back_inserter(earlier), [&](JobId other) { return seen.insert(other).second; });
  return earlier;
}

void Judge::begin_replays(JobId job) {
  Case& open = cases_.at(job);
  const auto any_failure = [&](const auto& holds) {
    return std::ranges::any_of(open.attempts, [&](const Attempt& a) { return is_failure(a) && holds(a); });
  };
  const bool needs_no_others = !any_failure([](const Attempt&) { return true; }) ||
                               any_failure([](const Attempt& a) { return a.position == 0; });
  const bool was_replayed = std::ranges::count(open.attempts, Purpose::replay, &Attempt::purpose) > 0;
  if (needs_no_others || was_replayed) open.culprits.emplace();
  if (open.culprits || any_failure([](const Attempt& a) { return a.outcome == Outcome::timeout; }))
    return settle_explained(job, true);
  open.is_replaying = true;
  follow_replays(job);
}

void Judge::follow_replays(JobId job) {
  Case& open = cases_.at(job);
  if (open.search && !open.search->probe()) return end_replays(job, false);
  if (refuses_trials(job)) return end_replays(job, true);
  open.wanted = Purpose::replay;
  move_to(job, open, Phase::waiting);
}

void Judge::order_replay(JobId job, Docket& docket) {
  if (docket.searching.value_or(job) != job) return;
  Case& open = cases_.at(job);
  if (!open.search) {
    const auto earlier = run_before(job, *std::ranges::find_if(open.attempts, is_failure));
    const auto is_failing = [&](JobId other) { return fails(other); };
    std::vector<JobId> known;
    std::vector<JobId> failing;
    std::ranges::copy_if(earlier, std::back_inserter(known),
                         [&](JobId other) { return docket.culprits.contains(other); });
    std::ranges::copy_if(earlier, std::back_inserter(failing), is_failing);
    if (!known.empty()) open.culprits = known;
    // A test that is blamed already, and has been shown to spoil a worker, need not be shown to again.
    if (std::ranges::any_of(known, is_failing)) return end_replays(job, false);
    open.search.emplace(earlier, known.empty() ? failing : known, known.size() == 1);
  }
  const bool is_over_budget =
      docket.replays >= most_replays || docket.fruitless_searches >= most_fruitless_searches ||
      docket.replay_seconds > replay_seconds + replay_share_of_test_time * docket.test_seconds;
  // Retries excuse a test only once it is known not to depend on order, so its search is always finished.
  if (is_over_budget && jobs_[job].retries == 0) return end_replays(job, true);

  auto jobs = open.search->probe().value_or(std::vector<JobId>{});
  const Purpose purpose = jobs.empty() ? Purpose::alone : Purpose::replay;
  jobs.push_back(job);
  docket.searching = job;
  ++docket.replays;
  open_trial({purpose, WorkerNeed::clean, std::move(jobs)}, {job}, docket);
}

void Judge::end_replays(JobId job, bool is_cut_short) {
  Case& open = cases_.at(job);
  Docket& docket = dockets_.at(jobs_[job].lane);
  if (docket.searching == job) docket.searching.reset();
  open.is_replaying = false;
  open.is_cut_short = is_cut_short;
  if (const auto search = std::exchange(open.search, std::nullopt)) {
    const auto& found = search->culprits();
    if (!is_cut_short || !found.empty()) open.culprits = found;
    if (!is_cut_short && found.size() == 1) docket.culprits.insert(found[0]);
    if (!is_cut_short && found.empty()) ++docket.fruitless_searches;
  }
  // Another round has shown that it fails by itself, so what came before it is no excuse.
  if (!open.culprits && failed_numbers_.contains(jobs_[job].number)) open.culprits.emplace();
  settle_explained(job, true);
}

// Whether the job fails the run, and so can excuse the failures that it causes.
bool Judge::fails(JobId id) const {
  const Job& job = jobs_[id];
  return (!job.is_companion && failing_numbers_.contains(job.number)) ||
         with_findings_.contains({targets_.at(job.lane), job.test.id});
}

// It waits while one of its culprits may yet be found to fail.
void Judge::settle_explained(JobId job, bool can_wait) {
  Case& open = cases_.at(job);
  const auto culprits = open.culprits.value_or(std::vector<JobId>{});
  // Only a search that has ended can excuse a failure.
  const auto failing = open.is_cut_short
                           ? culprits.end()
                           : std::ranges::find_if(culprits, [&](JobId other) { return fails(other); });
  const bool has_other_tools = std::ranges::count(targets_, targets_.at(jobs_[job].lane)) > 1;
  const bool may_change = !open.is_cut_short && std::ranges::any_of(culprits, [&](JobId other) {
    return has_other_tools || has_case(other);
  });
  if (failing == culprits.end() && can_wait && may_change) return move_to(job, open, Phase::unexplained);
  if (failing != culprits.end()) return settle(job, settle_excused(open.attempts, jobs_[*failing].test.id));
  if (culprits.empty())
    return settle(job, open.is_cut_short ? settle_cut_short(open.attempts) : settle_flaky(open.attempts));

  std::vector<std::string> ids;
  ids.reserve(culprits.size());
  for (const JobId culprit : culprits) ids.push_back(jobs_[culprit].test.id);
  Result result = settle_order_dependent(open.attempts, std::move(ids));
  if (result.culprits == std::vector{jobs_[job].test.id})
    result.message = "passes once, and fails when run again in one process\n" +
                     std::string(cut(result.message, "\n").second);
  result.confirmed = !open.is_cut_short;
  rulings_.fails_after.emplace_back(job, culprits);
  settle(job, std::move(result));
}

}  // namespace testbay
