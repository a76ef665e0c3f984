#include "verdict/worker_log.hpp"

#include <algorithm>
#include <set>

namespace testbay {

std::optional<JobId> WorkerLog::add(JobId job, const Attempt& attempt) {
  runs_.resize(jobs_.size());
  if (workers_.size() <= attempt.worker) workers_.resize(attempt.worker + 1);
  Worker& worker = workers_[attempt.worker];
  worker.had_gap = worker.had_gap || worker.ran.size() != attempt.position;
  if (worker.ran.size() <= attempt.position) worker.ran.resize(attempt.position + 1, job);
  worker.ran[attempt.position] = job;

  Run& run = runs_[job];
  run.ends_worker = run.ends_worker || attempt.outcome == Outcome::crashed ||
                    attempt.outcome == Outcome::timeout || !attempt.findings.empty() ||
                    attempt.killed_context || attempt.under.missed_pool;
  const JobId file = jobs_[job].first_of_file;
  if (attempt.purpose == Purpose::ordinary) {
    run.worker = attempt.worker;
    run.seconds = static_cast<float>(attempt.seconds);
    // The loop goes on only if later jobs of the stretch were reported before this one.
    for (JobId next = job;
         next < runs_.size() && runs_[next].worker == attempt.worker && jobs_[next].first_of_file == file;
         ++next)
      runs_[next].stretch_start = find_stretch_start(next);
  }
  JobId& earliest = worker.earliest.try_emplace(file, job).first->second;
  earliest = std::min(earliest, job);
  return worker.had_gap ? std::nullopt : std::optional(earliest);
}

JobId WorkerLog::find_stretch_start(JobId job) const {
  const JobId file = jobs_[job].first_of_file;
  for (JobId earlier = job; earlier-- > file;) {
    if (jobs_[earlier].first_of_file != file) continue;
    if (runs_[earlier].worker == runs_[job].worker) return runs_[earlier].stretch_start;
    if (!runs_[earlier].ends_worker) return job;
  }
  return file;
}

Sequence WorkerLog::ran_before(JobId job, const Attempt& attempt) const {
  const Sequence& ran = workers_.at(attempt.worker).ran;
  std::set<JobId> seen = {job};
  Sequence earlier;
  std::copy_if(ran.begin(), ran.begin() + attempt.position, std::back_inserter(earlier),
               [&](JobId other) { return seen.insert(other).second; });
  return earlier;
}

Sequence WorkerLog::ran_after(const Attempt& attempt) const {
  const Sequence& ran = workers_.at(attempt.worker).ran;
  return {ran.begin() + attempt.position + 1, ran.end()};
}

bool WorkerLog::is_split(JobId job) const {
  // With `isolation = "test"`, the user has asked for each test to run without the others.
  return jobs_[job].shape->isolation != Isolation::test && stretch_start(job) != jobs_[job].first_of_file;
}

double WorkerLog::seconds_of(JobId job) const {
  return has_run(job) ? runs_[job].seconds : jobs_[job].seconds.value_or(0);
}

}  // namespace testbay
