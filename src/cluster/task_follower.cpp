#include "cluster/task_follower.hpp"

#include "model/error.hpp"
#include "store/run_folder.hpp"

namespace testbay {
namespace {

// Slurm signals all of a task's processes at once, so a test can die a moment before its runner knows why.
// Such a verdict counts only if the task goes on for this long after it, or ends in good order.
constexpr double held_for = 2;

bool may_be_from_signal(const Event& event) {
  const auto* finished = std::get_if<event::Finished>(&event);
  if (finished == nullptr) return false;
  const Outcome outcome = finished->result.outcome;
  return outcome == Outcome::not_run || (fails_run(outcome) && outcome != Outcome::findings);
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
  // A test that failed by its own account stands, since its next attempt might pass.
  std::erase_if(held_, [](const auto& entry) {
    const Result& result = std::get<event::Finished>(entry.second).result;
    return result.outcome == Outcome::not_run || result.outcome == Outcome::crashed ||
           result.outcome == Outcome::error || !result.confirmed;
  });
  release(now);
  for (const JobId job : std::exchange(open_, {})) whole_.publish(event::Withdrawn{job});
}

void TaskFollower::take(Event event, double now) {
  record_.apply(event);
  if (std::holds_alternative<event::RunStarted>(event)) offset_ = now;

  if (may_be_from_signal(event)) {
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

void TaskFollower::pass_on(Event event) {
  if (JobId* job = job_in(event)) {
    *job = jobs_.at(*job);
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
                           const auto jobs =
                               whole_.joiner.jobs_for(record_.start().lanes.at(listed.lane), listed.ids);
                           jobs_.insert(jobs_.end(), jobs.begin(), jobs.end());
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
                           return true;
                         },
                         [&](event::Finished& finished) {
                           for (Attempt& attempt : finished.result.attempts) place(attempt);
                           resolve_logs(finished.result, folder_);
                           open_.erase(finished.job);
                           return true;
                         },
                         [](const event::RunEnded&) { return false; },
                         [](const event::LaneAdded&) { return false; },
                         [](const event::Carried&) { return false; },
                         [](const auto&) { return true; }};
  if (std::visit(adapt, event)) whole_.publish(std::move(event));
}

}  // namespace testbay
