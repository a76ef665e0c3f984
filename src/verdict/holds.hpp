// Keeps jobs whose trials should wait until some other jobs have run: those may make the trial needless, or
// let one trial serve them all.
#pragma once

#include <map>
#include <set>
#include <utility>

#include "verdict/worker_log.hpp"

namespace testbay {

class Holds {
 public:
  // The jobs to wait for: the cases of a function, the tests of a file, or a rerun's sequence.
  enum class Kind { function, file, sequence };
  struct Group {
    LaneId lane = 0;
    Kind kind = Kind::file;
    JobId first = 0;
    auto operator<=>(const Group&) const = default;
  };

  explicit Holds(const WorkerLog& log) : log_(log) {}

  // Returns false, and does not hold the job, if the group has run. `unrun` lists what is left of the group,
  // and is called once for each group.
  template <class List>
  bool hold(JobId job, const Group& group, const List& unrun) {
    if (!holds_.contains(group)) {
      if (over_.contains(group)) return false;
      holds_[group].awaited = unrun();
    }
    Hold& hold = holds_[group];
    const bool is_early = !has_run(hold);
    if (is_early) hold.held.push_back(job);
    return is_early;
  }

  // Lets the group's jobs be looked at again. They can be held again.
  void wake(const Group& group) {
    if (const auto found = holds_.find(group); found != holds_.end()) release(found->second);
  }

  // Nothing more will run in the lane, so its groups are not waited for any longer.
  void give_up(LaneId lane) {
    for (auto& [group, hold] : holds_) {
      if (group.lane == lane) hold.awaited.clear();
    }
  }

  Sequence take_released() {
    for (auto entry = holds_.begin(); entry != holds_.end();) {
      if (has_run(entry->second)) {
        release(entry->second);
        over_.insert(entry->first);
        entry = holds_.erase(entry);
      } else {
        ++entry;
      }
    }
    return std::exchange(released_, {});
  }

 private:
  struct Hold {
    Sequence awaited;
    Sequence held;
  };

  bool has_run(Hold& hold) const {
    while (!hold.awaited.empty() && log_.has_run(hold.awaited.back())) hold.awaited.pop_back();
    return hold.awaited.empty();
  }

  void release(Hold& hold) {
    released_.insert(released_.end(), hold.held.begin(), hold.held.end());
    hold.held.clear();
  }

  const WorkerLog& log_;
  std::map<Group, Hold> holds_;
  std::set<Group> over_;
  Sequence released_;
};

}  // namespace testbay
