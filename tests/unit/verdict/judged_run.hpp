// Plays the workers for a judge: runs imaginary tests, and every trial that the judge orders.
#pragma once

#include <algorithm>
#include <deque>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "verdict/judge.hpp"

namespace testbay {

// What a test can depend on.
struct Setting {
  Sequence ran_before;  // in its worker
  bool forked = false;
  bool narrowed = false;

  bool follows(JobId job) const { return std::ranges::count(ran_before, job) > 0; }
};

class JudgedRun {
 public:
  using Behaviour = std::function<Outcome(const Setting&)>;

  explicit JudgedRun(Confirm confirm = Confirm::full, const LaneTraits& traits = {.is_python = true},
                     unsigned gpus = 0)
      : judge_(jobs, confirm, 4), shape_(std::make_shared<const Shape>(Shape{{}, gpus, {}})) {
    judge_.add_lane(0);
    judge_.describe(0, traits);
  }

  // Tests with one name, added in turn, are the cases of a function.
  JobId add(const std::string& file, const std::string& name, Behaviour behaviour = always(Outcome::passed)) {
    const auto id = static_cast<JobId>(jobs.size());
    const bool in_same_file = id > 0 && jobs.back().test.file == file;
    Job job;
    job.id = job.number = id;
    job.first_of_file = in_same_file ? jobs.back().first_of_file : id;
    job.first_of_function =
        in_same_file && jobs.back().test.name == name ? jobs.back().first_of_function : id;
    job.shape = shape_;
    job.test.file = file;
    job.test.name = name;
    job.test.id = file + "::" + name + "[" + std::to_string(id) + "]";
    jobs.push_back(std::move(job));
    behaviours_.push_back(std::move(behaviour));
    return id;
  }

  static Behaviour always(Outcome outcome) {
    return [outcome](const Setting&) { return outcome; };
  }
  static Behaviour needing(JobId other, Outcome otherwise = Outcome::failed) {
    return [=](const Setting& setting) { return setting.follows(other) ? Outcome::passed : otherwise; };
  }
  static Behaviour spoiled_by(JobId other) {
    return [=](const Setting& setting) { return setting.follows(other) ? Outcome::failed : Outcome::passed; };
  }

  // Runs the jobs from `first` up to `end` in a new worker, as ordinary work. Trials run beside them.
  void run(JobId first, JobId end, bool forked = false) {
    Setting setting{{}, forked};
    const WorkerId worker = workers_++;
    for (JobId job = first; job < end; ++job) {
      attempt(job, {}, worker, setting);
      take_rulings();
      if (job % 3 == 0) run_next();
    }
  }

  void finish() {
    do {
      while (run_next()) {
      }
      judge_.conclude({0});
    } while (take_rulings());
  }

  void stop() {
    judge_.refuse_trials(0, true);
    queue_.clear();
    finish();
  }

  std::size_t count_trials(Purpose purpose) const {
    return static_cast<std::size_t>(std::ranges::count(trials, purpose, &Assignment::purpose));
  }

  Jobs jobs;
  double trial_seconds = 10;
  std::map<JobId, Result> results;
  std::vector<Assignment> trials;
  std::size_t most_trials_at_once = 0;
  bool any_settled_twice = false;

 private:
  void attempt(JobId job, const Assignment& assignment, WorkerId worker, Setting& setting) {
    Attempt attempt;
    attempt.outcome = behaviours_[job](setting);
    attempt.purpose = assignment.worker == WorkerNeed::unforked ? Purpose::elsewhere : assignment.purpose;
    attempt.worker = worker;
    attempt.position = static_cast<std::uint32_t>(setting.ran_before.size());
    attempt.forked = setting.forked;
    attempt.narrowed = setting.narrowed;
    attempt.seconds = 0.01;
    setting.ran_before.push_back(job);
    judge_.ran(job, attempt);
    if (!jobs[job].is_satisfied && judge_.awaits(job, assignment))
      judge_.attempted(job, std::move(attempt), assignment.trial);
  }

  bool take_rulings() {
    Rulings rulings = judge_.take_rulings();
    for (auto& [job, result] : rulings.settled)
      any_settled_twice = !results.emplace(job, std::move(result)).second || any_settled_twice;
    std::ranges::copy(rulings.trials, std::back_inserter(trials));
    std::ranges::copy(rulings.trials, std::back_inserter(queue_));
    most_trials_at_once = std::max(most_trials_at_once, queue_.size());
    if (!rulings.again.empty()) queue_.push_back({Purpose::ordinary, WorkerNeed::any, rulings.again});
    return !rulings.settled.empty() || !queue_.empty();
  }

  bool run_next() {
    if (queue_.empty()) return false;
    const Assignment next = std::move(queue_.front());
    queue_.pop_front();
    Setting setting{{}, next.worker == WorkerNeed::forked, next.may_narrow};
    const WorkerId worker = workers_++;
    // A used worker has run something, which no test here depends on.
    const bool is_used = next.worker == WorkerNeed::other || next.worker == WorkerNeed::unforked;
    if (is_used) setting.ran_before.push_back(~JobId{0});
    for (const JobId job : next.jobs) attempt(job, next, worker, setting);
    if (next.trial != 0) judge_.trial_ended(next.trial, is_used ? 0.01 : trial_seconds);
    take_rulings();
    return true;
  }

  Judge judge_;
  std::shared_ptr<const Shape> shape_;
  std::vector<Behaviour> behaviours_;
  std::deque<Assignment> queue_;
  WorkerId workers_ = 0;
};

}  // namespace testbay
