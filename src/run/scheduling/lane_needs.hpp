// Describes the plan to the scheduler.
#pragma once

#include <optional>

#include "plan/plan.hpp"
#include "run/scheduling/scheduler.hpp"

namespace testbay {

Capacity capacity_of(const Plan& plan);

// `total` is how long the lane's tests took together the last time.
LaneNeeds needs_of(const Plan& plan, const Lane& lane, std::optional<double> total);

}  // namespace testbay
