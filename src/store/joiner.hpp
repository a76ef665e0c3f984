// Renumbers the lanes, jobs and slots of several runs as those of one run. It owns the mapping, and publishes
// a lane or a job before it returns its number, so the receiving record always knows that number.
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

  // The jobs' numbers, in the order of `ids`.
  std::vector<JobId> jobs_for(const LaneKey& lane, const std::vector<std::string>& ids);
  // `run` is any number that is unique to the run in which the slot was.
  SlotId slot_for(std::size_t run, SlotId slot);
  // Each of these publishes its argument, unless an equal one has been published.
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
  std::set<std::pair<std::string, std::string>> published_texts_;
};

}  // namespace testbay
