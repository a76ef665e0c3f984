// A test can skip itself only because the runner has split it from the earlier tests of its file. This class
// holds such skips until the file has run, and says which of them are worth running again after those tests.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "model/job.hpp"

namespace testbay {

class SkipCheck {
 public:
  explicit SkipCheck(const Jobs& jobs) : jobs_(jobs) {}

  // Every ordinary attempt.
  void ran(JobId job, double seconds);
  // The test has skipped with this message although the earlier tests of its file had run in its worker.
  void skipped_in_order(JobId job, const std::string& message);
  void hold(JobId job);
  // The held jobs whose files have now run. Also all those of a lane in which nothing is left to run.
  std::vector<JobId> take_ready(std::optional<LaneId> idle_lane = std::nullopt);

  // Whether the same skip has been seen in order, in this run or in the last.
  bool is_explained(JobId job, const std::string& message) const;
  // Whether the earlier tests of its file are quick enough to run again. For a job that has been taken.
  bool is_affordable(JobId job) const { return !too_slow_.contains(job); }

 private:
  struct File {
    std::set<JobId> held;
    JobId next = 0;  // all its jobs before this one have run
  };

  bool has_run(JobId first, File& file) const;
  void release(JobId first, const File& file, std::vector<JobId>& ready);

  const Jobs& jobs_;
  std::vector<float> seconds_;   // by job; negative if it has yet to run
  std::map<JobId, File> files_;  // those with held jobs, by their first job
  std::set<std::pair<LaneId, std::string>> messages_in_order_;
  std::set<JobId> too_slow_;
};

}  // namespace testbay
