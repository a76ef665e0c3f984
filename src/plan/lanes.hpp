// Makes lanes: one for each of a stage's parts, targets and tools.
#pragma once

#include <memory>
#include <optional>

#include "plan/framework_args.hpp"
#include "plan/plan.hpp"

namespace testbay {

// `parts` are those of the stage.
Lanes make_lanes(const Plan& plan, std::size_t stage, const std::vector<Suite>& parts,
                 const ArgumentRouter& router, Names& notes);

// A lane that is like another but for its tool, which is "" for none. Empty if the suite's `when` is against
// it.
std::optional<Lane> make_lane_under(const Plan& plan, Lane like, const std::string& tool,
                                    const ArgumentRouter& router);

// Throws an Error if the lane's tests cannot be started as ranks.
std::shared_ptr<const Launcher> make_launcher(const Plan& plan, const Lane& lane);

// A lane in which nothing runs, for the results of a stage that has no other.
Lane make_idle_lane(const Plan& plan, std::size_t stage);

}  // namespace testbay
