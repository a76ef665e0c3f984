// Remembers which tests each worker has run, and in what order.
//
// A stretch is a run of consecutive tests of one file in one worker. A test is split from its file if its
// stretch does not begin with the file's first test. A test that ends its worker does not break a stretch,
// since no test could have run after it.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "model/job.hpp"

namespace testbay {

class WorkerLog {
 public:
  explicit WorkerLog(const Jobs& jobs) : jobs_(jobs) {}

  // Takes every attempt, as soon as it has ended. Returns the earliest job of its file that its worker had
  // run by then, which can be the job itself, or nothing if that is not known.
  std::optional<JobId> add(JobId job, const Attempt& attempt);

  // What the attempt's worker ran before it and after it, without the job itself.
  Sequence ran_before(JobId job, const Attempt& attempt) const;
  Sequence ran_after(const Attempt& attempt) const;
  bool ends_worker(JobId job) const { return job < runs_.size() && runs_[job].ends_worker; }

  // These speak of a job's latest ordinary attempt.
  bool has_run(JobId job) const { return job < runs_.size() && runs_[job].worker != no_worker; }
  JobId stretch_start(JobId job) const { return has_run(job) ? runs_[job].stretch_start : job; }
  bool is_split(JobId job) const;
  // From history if it has not run.
  double seconds_of(JobId job) const;

 private:
  static constexpr WorkerId no_worker = ~WorkerId{0};

  struct Run {
    WorkerId worker = no_worker;
    JobId stretch_start = 0;
    float seconds = 0;
    bool ends_worker = false;  // in any of its attempts
  };

  struct Worker {
    // By position. A batch's verdicts can come out of order, and then a gap holds a later job for a while.
    Sequence ran;
    bool had_gap = false;
    std::map<JobId, JobId> earliest;  // by file
  };

  JobId find_stretch_start(JobId job) const;

  const Jobs& jobs_;
  std::vector<Run> runs_;
  std::vector<Worker> workers_;
};

}  // namespace testbay
