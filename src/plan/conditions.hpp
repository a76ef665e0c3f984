// Evaluates a config's conditions, such as `when` and `advisory`, for a whole stage or lane.
#pragma once

#include <algorithm>
#include <vector>

#include "plan/plan.hpp"

namespace testbay {

// Each pair of a tool and a device that a condition can be asked about. It refers to the arguments.
inline std::vector<Subject> subjects_of(const Plan& plan, const Stage& stage, const std::string& tool,
                                        const std::vector<std::size_t>& devices) {
  std::vector<Subject> subjects;
  subjects.reserve(devices.size());
  for (const auto index : devices)
    subjects.push_back(
        {"", stage.name(), tool, plan.devices()[index].arch, plan.devices()[index].vendor, {}});
  if (subjects.empty()) subjects.push_back({"", stage.name(), tool, "", "", {}});
  return subjects;
}

inline std::vector<Subject> subjects_of(const Plan& plan, const Lane& lane) {
  return subjects_of(plan, plan.stages[lane.stage], lane.key.tool, lane.devices);
}

inline std::vector<Subject> subjects_of(const Plan& plan, const Stage& stage) {
  std::vector<std::size_t> devices(plan.devices().size());
  for (std::size_t index = 0; index < devices.size(); ++index) devices[index] = index;
  std::vector<Subject> subjects;
  for (const std::string& tool : stage.tools)
    std::ranges::copy(subjects_of(plan, stage, tool, devices), std::back_inserter(subjects));
  return subjects;
}

inline bool holds_for_any(const Filter& condition, const std::vector<Subject>& subjects) {
  return std::ranges::any_of(subjects, [&](const Subject& subject) { return condition.matches(subject); });
}

inline bool holds_for_all(const Filter& condition, const std::vector<Subject>& subjects) {
  return std::ranges::all_of(subjects, [&](const Subject& subject) { return condition.matches(subject); });
}

// On every device and under every tool.
inline bool is_advisory(const Plan& plan, const Stage& stage) {
  return holds_for_all(stage.config.advisory, subjects_of(plan, stage));
}

}  // namespace testbay
