// Numbers the lanes, jobs and slots of several runs as those of one, and publishes each when it is new.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "model/event.hpp"

namespace testbay {

class Joiner {
 public:
  using Publish = std::function<void(Event)>;

  explicit Joiner(Publish publish) : publish_(std::move(publish)) {}

  // In the order of the ids.
  std::vector<JobId> jobs_for(const LaneKey& lane, const std::vector<std::string>& ids);
  // `run` tells the runs apart.
  SlotId slot_for(std::size_t run, SlotId slot);
  // These three leave out what another run has said already.
  void add(const Device& device);
  void add(const event::Note& note);
  void add(const event::LeftOut& left);

 private:
  struct Lane {
    LaneId id = 0;
    std::unordered_map<std::string, JobId> jobs;
  };

  Publish publish_;
  std::map<LaneKey, Lane> lanes_;
  JobId jobs_ = 0;
  std::map<std::pair<std::size_t, SlotId>, SlotId> slots_;
  std::set<std::string> devices_;
  std::set<std::pair<std::string, std::string>> said_;
};

}  // namespace testbay
