// Holds jobs back from the scheduler until the tests that they come after have ended, and their locks are
// free. It takes events and returns decisions: no process, no clock.
#pragma once

#include <deque>
#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "model/job.hpp"

namespace testbay {

class Precedence {
 public:
  explicit Precedence(const Jobs& jobs) : jobs_(jobs) {}

  // A lane's jobs of one round, all at once. `stage` is what their locks are shared within. `others` have a
  // result already.
  void add(std::size_t stage, const std::vector<JobId>& jobs,
           const std::vector<std::pair<JobId, bool>>& others);
  void finished(JobId job, bool failed);
  // Takes back the lane's jobs that are still held.
  std::vector<JobId> drop(LaneId lane);
  bool holds(LaneId lane) const { return held_in_.contains(lane); }

  struct Released {
    std::vector<JobId> to_run;
    std::vector<std::pair<JobId, std::string>> refused;  // each with the reason
  };
  Released take();
  // Those that nothing has held, and that have yet to be taken.
  std::vector<JobId> take_free() { return std::exchange(free_, {}); }

 private:
  struct Held {
    std::size_t stage = 0;
    std::size_t awaited = 0;
    std::string refusal;
  };
  struct Follower {
    JobId job;
    bool needs_pass;
  };
  using Lock = std::pair<std::size_t, std::string>;
  using Party = std::pair<LaneId, unsigned>;  // a round of a lane

  const Ordering& ordering_of(JobId job) const;
  Party party_of(JobId job) const { return {jobs_[job].lane, jobs_[job].round}; }
  void tell_followers(JobId job, bool failed);
  bool can_start(JobId job) const;
  void release(JobId job, Released& released);
  void forget(JobId job);
  void refuse_cycles(const std::vector<JobId>& jobs);
  void leave_turn(std::size_t stage, JobId job);

  const Jobs& jobs_;
  std::vector<JobId> free_;  // never held
  std::map<JobId, Held> held_;
  std::map<LaneId, std::size_t> held_in_;
  std::set<JobId> ready_;  // of the held ones, those that await no test
  std::unordered_map<JobId, std::vector<Follower>> followers_;
  std::unordered_map<JobId, std::size_t> running_;  // with their stages
  std::set<Lock> locks_;
  std::map<std::size_t, std::deque<std::pair<Party, std::size_t>>> turns_;  // by stage, with the jobs left
  bool serial_running_ = false;
  bool has_news_ = false;
};

}  // namespace testbay
