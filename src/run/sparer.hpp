// Keeps the launch records of guard's lanes, and decides with them which jobs of a slow tool's lane need not
// run. It also gathers the passes that a later run may carry over.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "jobs/test_files.hpp"
#include "model/clean_passes.hpp"
#include "model/job.hpp"
#include "verdict/sparing.hpp"

namespace testbay {

class Sparer {
 public:
  Sparer(const Plan& plan, const Lanes& lanes, const Jobs& jobs, CleanPasses& clean)
      : plan_(plan), lanes_(lanes), jobs_(jobs), clean_(clean), files_(plan) {}

  // The lane under guard that has the same tests, if this one waits for records.
  std::optional<LaneId> recorder_of(LaneId lane) const;

  // What has been launched outside any test, next to this job.
  void add_outside(JobId job, const LaunchRecord& record);
  void add_result(const Job& job, const Result& result);

  // Call these two once the recorder's lane has run.
  std::optional<Spared> spare(const Job& job);
  // Those that the lane's tool is not to check, as many as its command line has room for.
  std::vector<Kernel> kernels_to_leave_out(LaneId lane) const;

  // Adds the run's clean passes to those that it was given. Call when no suite can fail any more.
  void conclude();

 private:
  struct Recorded {
    TestLaunches launches;
    std::string arch;
    bool has_passed = false;
  };
  // A job that has to run, and whose pass may be remembered.
  struct Candidate {
    const Recorded* recorded;
    std::vector<std::uint64_t> keys;
    bool is_clean = false;
  };
  struct LaneNotes {
    std::unordered_map<std::string, Recorded> tests;  // under guard, by id
    std::set<std::uint64_t> outside_outlines;         // under a slow tool
  };

  const Recorded* record_of(const Job& job);
  std::uint64_t setup_of(const Job& job, const Recorded& recorded) const;
  // The keys under which the job's pass is remembered. The first is for the test's own launches.
  std::vector<std::uint64_t> pass_keys(const Job& job, const Recorded& recorded);
  std::string why_it_must_run(const Job& job, const Recorded* recorded) const;
  std::string last_failure_of(const Job& job) const;
  std::optional<Spared> carry_over(const Job& job, const Recorded& recorded);
  std::string why_not_clean(const Result& result, const Recorded& recorded) const;
  void explain_job(const Job& job, const std::string& what) const;

  const Plan& plan_;
  const Lanes& lanes_;
  const Jobs& jobs_;
  CleanPasses& clean_;
  TestFiles files_;
  std::map<LaneId, LaneNotes> notes_;
  std::map<JobId, Candidate> candidates_;
  std::set<LaneKey> failed_outside_tests_;
};

}  // namespace testbay
