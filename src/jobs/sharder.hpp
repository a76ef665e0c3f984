// Divides the tests between the shards. The lanes that begin together are divided together, which balances
// them best, so each listing is held until the others of its wave are in.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "model/history.hpp"
#include "plan/plan.hpp"

namespace testbay {

struct LaneListing {
  LaneId lane = 0;
  std::vector<Test> tests;
  std::optional<Division> division = {};
};

class Sharder {
 public:
  // Reads the shared history, if there is one, and lets `own` fall back on it.
  Sharder(const Plan& plan, const Lanes& lanes, History& own);

  // The lanes from `first` to the last.
  void add_wave(LaneId first);
  void listed(LaneListing listing);
  // The lane has been given up, whether or not it has been listed.
  void drop(LaneId lane);
  // The listings that need wait no longer, with the tests of other shards marked.
  std::vector<LaneListing> take_divided();

  bool holds(LaneId lane) const { return held_.contains(lane); }
  // The lanes whose listings that of `lane` is waiting for.
  std::vector<LaneId> awaited_by(LaneId lane) const;

 private:
  void divide(std::vector<LaneListing>& wave, Shard shard) const;

  const Plan& plan_;
  const Lanes& lanes_;
  const History& history_;
  std::vector<LaneId> waves_;  // by lane, the first of its wave
  std::set<LaneId> awaited_;
  std::map<LaneId, LaneListing> held_;
};

}  // namespace testbay
