#include "jobs/precedence.hpp"

#include <algorithm>

namespace testbay {

const Ordering& Precedence::ordering_of(JobId job) const {
  static const Ordering none;
  return jobs_[job].test.ordering ? *jobs_[job].test.ordering : none;
}

void Precedence::add(std::size_t stage, const std::vector<JobId>& jobs,
                     const std::vector<std::pair<JobId, bool>>& others) {
  if (jobs.empty()) return;
  const LaneId lane = jobs_[jobs[0]].lane;
  const auto is_free = [&](JobId job) { return jobs_[job].test.ordering == nullptr; };
  if (!serial_running_ && std::ranges::all_of(jobs, is_free)) {
    for (const JobId job : jobs) running_[job] = stage;
    free_.insert(free_.end(), jobs.begin(), jobs.end());
    return;
  }
  const auto takes_turns = [&](JobId job) { return ordering_of(job).takes_turns; };
  std::unordered_map<std::string_view, JobId> by_id;
  if (const auto count = std::ranges::count_if(jobs, takes_turns); count > 0) {
    turns_[stage].emplace_back(party_of(jobs[0]), count);
    for (const JobId job : jobs) by_id[jobs_[job].test.id] = job;
    for (const auto& [job, failed] : others) by_id[jobs_[job].test.id] = job;
  }
  held_in_[lane] += jobs.size();
  for (const JobId job : jobs) {
    Held& held = held_[job];
    held.stage = stage;
    for (const bool needs_pass : {false, true}) {
      for (const auto& id : needs_pass ? ordering_of(job).needs : ordering_of(job).after) {
        const auto other = by_id.find(id);
        if (other == by_id.end() || other->second == job)
          continue;  // one that is not selected is not awaited
        followers_[other->second].push_back({job, needs_pass});
        ++held.awaited;
      }
    }
    if (held.awaited == 0) ready_.insert(job);
  }
  for (const auto& [job, failed] : others) tell_followers(job, failed);
  if (!by_id.empty()) refuse_cycles(jobs);
  has_news_ = true;
}

void Precedence::refuse_cycles(const std::vector<JobId>& jobs) {
  std::map<JobId, std::size_t> awaited;
  std::vector<JobId> free;
  for (const JobId job : jobs) {
    awaited[job] = held_.at(job).awaited;
    if (awaited[job] == 0) free.push_back(job);
  }
  for (std::size_t i = 0; i < free.size(); ++i) {
    for (const auto& follower : followers_[free[i]]) {
      if (--awaited.at(follower.job) == 0) free.push_back(follower.job);
    }
  }
  for (const auto& [job, count] : awaited) {
    if (count == 0) continue;
    held_.at(job).refusal = "never started: the tests that it depends on form a cycle";
    ready_.insert(job);
  }
}

void Precedence::tell_followers(JobId job, bool failed) {
  auto node = followers_.extract(job);
  if (!node) return;
  for (const auto& [follower, needs_pass] : node.mapped()) {
    const auto held = held_.find(follower);
    if (held == held_.end()) continue;
    if (failed && needs_pass)
      held->second.refusal = "never started: it needs " + jobs_[job].test.id + ", which did not pass";
    if (--held->second.awaited == 0) ready_.insert(follower);
  }
}

void Precedence::leave_turn(std::size_t stage, JobId job) {
  if (!ordering_of(job).takes_turns) return;
  auto& turns = turns_.at(stage);
  const auto turn = std::ranges::find(turns, party_of(job), &std::pair<Party, std::size_t>::first);
  if (--turn->second == 0) turns.erase(turn);
}

void Precedence::finished(JobId job, bool failed) {
  if (const auto node = running_.extract(job)) {
    for (const auto& name : ordering_of(job).locks) locks_.erase({node.mapped(), name});
    if (ordering_of(job).serial) serial_running_ = false;
    leave_turn(node.mapped(), job);
  }
  tell_followers(job, failed);
  has_news_ = has_news_ || jobs_[job].test.ordering || running_.empty();
}

void Precedence::forget(JobId job) {
  ready_.erase(job);
  held_.erase(job);
  if (--held_in_.at(jobs_[job].lane) == 0) held_in_.erase(jobs_[job].lane);
}

std::vector<JobId> Precedence::drop(LaneId lane) {
  std::vector<JobId> dropped;
  for (const auto& [job, held] : held_) {
    if (jobs_[job].lane == lane) dropped.push_back(job);
  }
  for (const JobId job : dropped) {
    leave_turn(held_.at(job).stage, job);
    forget(job);
  }
  // The caller has ended the others, and they may never have a result.
  std::vector<JobId> unfinished;
  for (const auto& [job, stage] : running_) {
    if (jobs_[job].lane == lane) unfinished.push_back(job);
  }
  for (const JobId job : unfinished) finished(job, true);
  has_news_ = true;
  return dropped;
}

bool Precedence::can_start(JobId job) const {
  const Ordering& ordering = ordering_of(job);
  const std::size_t stage = held_.at(job).stage;
  if (serial_running_ || (ordering.serial && !running_.empty())) return false;
  if (ordering.takes_turns && turns_.at(stage).front().first != party_of(job)) return false;
  return std::ranges::none_of(ordering.locks,
                              [&](const std::string& name) { return locks_.contains({stage, name}); });
}

void Precedence::release(JobId job, Released& released) {
  const Held& held = held_.at(job);
  if (held.refusal.empty()) {
    for (const auto& name : ordering_of(job).locks) locks_.emplace(held.stage, name);
    serial_running_ = ordering_of(job).serial;
    running_[job] = held.stage;
    released.to_run.push_back(job);
  } else {
    leave_turn(held.stage, job);
    released.refused.emplace_back(job, held.refusal);
  }
  forget(job);
}

Precedence::Released Precedence::take() {
  Released released{take_free(), {}};
  if (!std::exchange(has_news_, false)) return released;
  for (auto next = ready_.begin(); next != ready_.end();) {
    const JobId job = *next++;
    if (!held_.at(job).refusal.empty() || can_start(job)) release(job, released);
  }
  return released;
}

}  // namespace testbay
