// Expands a stage into lanes: one for each of its parts, targets and tools.
#pragma once

#include "plan/plan.hpp"

namespace testbay {

// Each pair of a tool and a device that the stage's conditions can be asked about.
std::vector<Subject> subjects_of(const Plan& plan, const Stage& stage);

Limits limits_for(const Options& options, const Settings& settings);

// All of them or, with an Error, none.
void add_lanes_of(Plan& plan, std::size_t stage);

// Adds a lane that is like another but for its tool, which is "" for none, unless the suite's `when` is
// against it.
void add_lane_under(Plan& plan, const Lane& like, const std::string& tool);

// Throws an Error if the lane's tests cannot be started as ranks.
void add_launcher(const Plan& plan, Lane& lane);

// Adds a lane in which nothing runs, for the results of a stage that has no other.
void add_idle_lane(Plan& plan, std::size_t stage);

}  // namespace testbay
