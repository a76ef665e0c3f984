#include "cluster/task_follower.hpp"

#include <algorithm>
#include <array>

#include "model/error.hpp"
#include "store/run_folder.hpp"
#include "text/strings.hpp"

namespace testbay {
namespace {

// Slurm signals all of a task's processes at once, so a test can die a moment before its runner knows why.
// Such a verdict counts only if the task goes on for this long after it, or ends in good order.
constexpr double held_for = 2;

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

TaskFollower::TaskFollower(Whole whole, fs::path folder, std::size_t number)
    : whole_(whole),
      folder_(std::move(folder)),
      number_(number),
      reader_(whole.record.folder() / folder_),
      record_(whole.record.folder() / folder_) {}

bool TaskFollower::was_cut_short() const {
  return !record_.has_ended() || record_.end().status > exit_status::signal_base;
}

void TaskFollower::follow(double now) {
  reader_.read([&](Event event) { take(std::move(event), now); });
  if (!was_cut_short()) release(now);
}

void TaskFollower::is_alive(double now) {
  if (!record_.has_ended()) release(now - held_for);
}

void TaskFollower::finish(double now) {
  follow(now);
  // A failure that is not from the signal, but had no trial, gets one in the next submission.
  for (auto& [since, event] : std::exchange(held_, {})) {
    auto& [job, result] = std::get<event::Finished>(event);
    if (!may_be_from_signal(result) && !result.attempts.empty() && !suspected_.contains(number_of(job)))
      pass_on(event::Suspected{job, std::move(result.attempts[0])});
  }
  whole_.doubts.merge(suspected_);
  for (const JobId job : std::exchange(open_, {})) whole_.publish(event::Withdrawn{job});
}

void TaskFollower::take(Event event, double now) {
  record_.apply(event);
  if (std::holds_alternative<event::RunStarted>(event)) offset_ = now;

  if (const auto* finished = std::get_if<event::Finished>(&event);
      finished != nullptr && (may_be_from_signal(finished->result) || !finished->result.confirmed)) {
    held_.emplace_back(now, std::move(event));
  } else {
    pass_on(std::move(event));
  }
}

void TaskFollower::release(double until) {
  for (; !held_.empty() && held_.front().first <= until; held_.pop_front())
    pass_on(std::move(held_.front().second));
}

void TaskFollower::place(Attempt& attempt) {
  attempt.slot = whole_.joiner.slot_for(number_, attempt.slot);
  attempt.at += offset_;
}

// A suite's own result is listed only when it is passed on, since it may be held and then dropped.
JobId TaskFollower::number_of(JobId own) {
  const Result& result = record_.results().at(own);
  auto& number = jobs_.at(own);
  if (!number) number = whole_.joiner.jobs_for(result.lane, {result.id})[0];
  return *number;
}

// A pass does not undo a failure in an earlier submission, unless it has met the same and explained it.
void TaskFollower::weigh_doubt(event::Finished& finished) {
  const auto doubt = whole_.doubts.extract(finished.job);
  if (!doubt) return;
  Result& result = finished.result;
  if (result.outcome != Outcome::not_run &&
      std::ranges::none_of(result.attempts, fails_run, &Attempt::outcome)) {
    result.adopt(doubt.mapped());
    result.confirmed = false;
    if (result.outcome != Outcome::findings) {
      result.outcome = Outcome::flaky;
      result.message = "failed in a task that was then cut short, and passed in the next\n" + result.message;
    }
  }
  result.attempts.insert(result.attempts.begin(), doubt.mapped());
}

void TaskFollower::pass_on(Event event) {
  if (JobId* job = job_in(event)) {
    *job = number_of(*job);
    // Every task can have a suite's own result, and can bring along a fixture. A failure stays.
    const auto* finished = std::get_if<event::Finished>(&event);
    const Outcome known = whole_.record.results()[*job].outcome;
    if (known != Outcome::not_run && (finished == nullptr || !fails_run(finished->result.outcome))) return;
  }
  const auto slot_for = [&](SlotId& slot) { slot = whole_.joiner.slot_for(number_, slot); };
  const Overloaded adapt{[&](const event::RunStarted& start) {
                           for (const Device& device : start.devices) whole_.joiner.add(device);
                           return false;
                         },
                         [&](const event::Listed& listed) {
                           const LaneKey& lane = record_.start().lanes.at(listed.lane);
                           if (listed.ids == std::vector{lane.suite}) {
                             jobs_.emplace_back();
                           } else {
                             std::ranges::copy(whole_.joiner.jobs_for(lane, listed.ids),
                                               std::back_inserter(jobs_));
                           }
                           return false;
                         },
                         [&](const event::Note& note) {
                           whole_.joiner.add(note);
                           return false;
                         },
                         [&](const event::LeftOut& left) {
                           whole_.joiner.add(left);
                           return false;
                         },
                         [&](event::SlotOpened& opened) {
                           slot_for(opened.slot);
                           return true;
                         },
                         [&](event::Started& started) {
                           slot_for(started.slot);
                           started.at += offset_;
                           open_.insert(started.job);
                           return true;
                         },
                         [&](event::Span& span) {
                           slot_for(span.slot);
                           span.from += offset_;
                           span.to += offset_;
                           return true;
                         },
                         [&](event::Suspected& suspected) {
                           place(suspected.attempt);
                           resolve_logs(suspected.attempt, folder_);
                           if (may_be_from_signal(suspected.attempt)) return false;
                           if (!suspected.attempt.crowded_out)
                             suspected_.emplace(suspected.job, suspected.attempt);
                           return true;
                         },
                         [&](event::Finished& finished) {
                           for (Attempt& attempt : finished.result.attempts) place(attempt);
                           resolve_logs(finished.result, folder_);
                           open_.erase(finished.job);
                           suspected_.erase(finished.job);
                           weigh_doubt(finished);
                           return true;
                         },
                         [](const event::RunEnded&) { return false; },
                         [](const event::SuiteEnded&) { return false; },
                         [](const event::LaneAdded&) { return false; },
                         [](const event::Carried&) { return false; },
                         [](const auto&) { return true; }};
  if (std::visit(adapt, event)) whole_.publish(std::move(event));
}

}  // namespace testbay
