// Takes a lane's listing through the sharder and the job table to the scheduler.
//
// A test's mark or override can ask for ranks or for a tool that its suite does not have. Finding the
// launcher or the tool can block, so that is done in a SideTask, and the listing waits for it.
// A lane that follows launch records also waits until its tests have run under guard.
#pragma once

#include <deque>
#include <memory>

#include "os/background.hpp"
#include "run/lane_control.hpp"
#include "run/sparer.hpp"

namespace testbay {

class Listings {
 public:
  Listings(const Plan& plan, Lanes& lanes, JobTable& table, const LaneControl::Holders& holders,
           LaneControl& control, HistoryAdvisor& history, Sparer& sparer, Tally& tally, Publisher& publisher)
      : plan_(plan),
        lanes_(lanes),
        table_(table),
        holders_(holders),
        control_(control),
        history_(history),
        sparer_(sparer),
        tally_(tally),
        publisher_(publisher) {}

  // The lane's first listing.
  void add(LaneId lane, report::Listed listed);
  // Returns whether any listing has got to the scheduler.
  bool advance();
  // Whether the lane's listing has yet to get there.
  bool holds(LaneId lane) const {
    return holders_.sharder.holds(lane) || is_waiting(lane) || unrecorded_.contains(lane);
  }
  // Whether its slots are to stay warm meanwhile. They are not if another listing needs their place.
  bool keeps_slots_waiting(LaneId lane) const;

 private:
  bool is_waiting(LaneId lane) const;
  bool needs_launcher(const AddedJobs& added) const;
  std::vector<std::string> missing_tools(const AddedJobs& added) const;
  void find_programs(AddedJobs& added);
  bool is_recording(LaneId lane) const;
  void spare(AddedJobs& added);
  void leave_kernels_out(const AddedJobs& added);
  void schedule(AddedJobs added);

  const Plan& plan_;
  Lanes& lanes_;
  JobTable& table_;
  LaneControl::Holders holders_;
  LaneControl& control_;
  HistoryAdvisor& history_;
  Sparer& sparer_;
  Tally& tally_;
  Publisher& publisher_;
  std::map<LaneId, AddedJobs> unrecorded_;
  std::deque<AddedJobs> waiting_;
  std::unique_ptr<SideTask> task_;  // for the first of those
};

}  // namespace testbay
