#include "cluster/task_follower.hpp"

#include <algorithm>
#include <array>

#include "model/error.hpp"
#include "store/run_folder.hpp"
#include "text/strings.hpp"

namespace testbay {
namespace {

// Slurm signals all of a task's processes at once, so a test can die just before its runner gets the signal.
// Such a result is held back until the task has run for this much longer, or has ended normally.
constexpr double hold_seconds = 2;

// A launcher that is signalled has many ways to say so.
template <class Verdict>
bool may_be_from_signal(const Verdict& verdict) {
  constexpr auto signs =
      std::to_array<std::string_view>({"SIGTERM", "SIGKILL", "SIGINT", "KeyboardInterrupt", "status 143",
                                       "status 137", "was lost", "no summary"});
  const auto is_in_message = [&](std::string_view sign) { return contains(verdict.message, sign); };
  const bool is_of_launcher =
      !verdict.ranks.empty() && (verdict.outcome == Outcome::crashed || verdict.outcome == Outcome::error);
  return verdict.outcome == Outcome::not_run ||
         (fails_run(verdict.outcome) && verdict.outcome != Outcome::findings &&
          (is_of_launcher || std::ranges::any_of(signs, is_in_message)));
}

}  // namespace

TaskFollower::TaskFollower(ParentRun parent, fs::path folder, std::size_t number)
    : parent_(parent),
      folder_(std::move(folder)),
      number_(number),
      reader_(parent.record.folder() / folder_),
      record_(parent.record.folder() / folder_) {}

bool TaskFollower::was_cut_short() const {
  return !record_.has_ended() || record_.end().status > exit_status::signal_base;
}

void TaskFollower::follow(double now) {
  reader_.read([&](Event event) { receive(std::move(event), now); });
  if (!was_cut_short()) forward_held(now);
}

void TaskFollower::confirm_running(double now) {
  if (!record_.has_ended()) forward_held(now - hold_seconds);
}

void TaskFollower::finish(double now) {
  follow(now);
  // A held failure that the signal did not cause becomes a suspected one, for the next submission to confirm.
  for (auto& [since, event] : std::exchange(held_, {})) {
    auto& [job, result] = std::get<event::Finished>(event);
    if (!may_be_from_signal(result) && !result.attempts.empty() && !suspected_.contains(parent_job(job)))
      forward(event::Suspected{job, std::move(result.attempts[0])});
  }
  parent_.unconfirmed.merge(suspected_);
  for (const JobId job : std::exchange(running_, {})) parent_.publish(event::Withdrawn{job});
}

void TaskFollower::receive(Event event, double now) {
  record_.apply(event);
  if (std::holds_alternative<event::RunStarted>(event)) offset_ = now;

  if (const auto* finished = std::get_if<event::Finished>(&event);
      finished != nullptr && (may_be_from_signal(finished->result) || !finished->result.confirmed)) {
    held_.emplace_back(now, std::move(event));
  } else {
    forward(std::move(event));
  }
}

void TaskFollower::forward_held(double until) {
  for (; !held_.empty() && held_.front().first <= until; held_.pop_front())
    forward(std::move(held_.front().second));
}

void TaskFollower::translate(Attempt& attempt) {
  attempt.slot = parent_.joiner.slot_for(number_, attempt.slot);
  attempt.at += offset_;
}

// A suite's own result is listed only when it is forwarded, because it may be held and then dropped.
JobId TaskFollower::parent_job(JobId own) {
  const Result& result = record_.results().at(own);
  auto& number = jobs_.at(own);
  if (!number) number = parent_.joiner.jobs_for(result.lane, {result.id})[0];
  return *number;
}

// A test that failed in an earlier submission and only passes in this one is flaky. If it failed here too,
// this submission's verdict stands, because it has taken a failure into account.
void TaskFollower::add_earlier_failure(event::Finished& finished) {
  const auto earlier = parent_.unconfirmed.extract(finished.job);
  if (!earlier) return;
  Result& result = finished.result;
  if (result.outcome != Outcome::not_run &&
      std::ranges::none_of(result.attempts, fails_run, &Attempt::outcome)) {
    result.adopt(earlier.mapped());
    result.confirmed = false;
    if (result.outcome != Outcome::findings) {
      result.outcome = Outcome::flaky;
      result.message = "failed in a task that was then cut short, and passed in the next\n" + result.message;
    }
  }
  result.attempts.insert(result.attempts.begin(), earlier.mapped());
}

void TaskFollower::forward(Event event) {
  if (JobId* job = job_in(event)) {
    *job = parent_job(*job);
    // Several tasks can report one job: a suite's own result, or a fixture. Only a failure replaces a result.
    const auto* finished = std::get_if<event::Finished>(&event);
    const Outcome known = parent_.record.results()[*job].outcome;
    if (known != Outcome::not_run && (finished == nullptr || !fails_run(finished->result.outcome))) return;
  }
  const auto slot_for = [&](SlotId& slot) { slot = parent_.joiner.slot_for(number_, slot); };
  const Overloaded translate_event{
      [&](const event::RunStarted& start) {
        for (const Device& device : start.devices) parent_.joiner.add(device);
        return false;
      },
      [&](const event::Listed& listed) {
        const LaneKey& lane = record_.start().lanes.at(listed.lane);
        if (listed.ids == std::vector{lane.suite}) {
          jobs_.emplace_back();
        } else {
          std::ranges::copy(parent_.joiner.jobs_for(lane, listed.ids), std::back_inserter(jobs_));
        }
        return false;
      },
      [&](const event::Note& note) {
        parent_.joiner.add(note);
        return false;
      },
      [&](const event::LeftOut& left) {
        parent_.joiner.add(left);
        return false;
      },
      [&](event::SlotOpened& opened) {
        slot_for(opened.slot);
        return true;
      },
      [&](event::Started& started) {
        slot_for(started.slot);
        started.at += offset_;
        running_.insert(started.job);
        return true;
      },
      [&](event::Span& span) {
        slot_for(span.slot);
        span.from += offset_;
        span.to += offset_;
        return true;
      },
      [&](event::Suspected& suspected) {
        translate(suspected.attempt);
        resolve_logs(suspected.attempt, folder_);
        if (may_be_from_signal(suspected.attempt)) return false;
        if (!suspected.attempt.crowded_out) suspected_.emplace(suspected.job, suspected.attempt);
        return true;
      },
      [&](event::Finished& finished) {
        for (Attempt& attempt : finished.result.attempts) translate(attempt);
        resolve_logs(finished.result, folder_);
        running_.erase(finished.job);
        suspected_.erase(finished.job);
        add_earlier_failure(finished);
        return true;
      },
      [](const event::RunEnded&) { return false; },
      [](const event::SuiteEnded&) { return false; },
      [](const event::LaneAdded&) { return false; },
      [](const event::Carried&) { return false; },
      [](const auto&) { return true; },
  };
  if (std::visit(translate_event, event)) parent_.publish(std::move(event));
}

}  // namespace testbay
