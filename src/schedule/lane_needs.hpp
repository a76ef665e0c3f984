// Describes the plan to the scheduler.
#pragma once

#include <optional>

#include "plan/plan.hpp"
#include "schedule/queues.hpp"

namespace testbay {

Capacity capacity_of(const Plan& plan);

// The run has this many `lanes` that do not wait for records. `total` is how long this one's tests took
// together the last time.
LaneNeeds needs_of(const Plan& plan, const Lane& lane, std::size_t lanes, std::optional<double> total);

}  // namespace testbay
