#include "store/joiner.hpp"

namespace testbay {

std::vector<JobId> Joiner::jobs_for(const LaneKey& key, const std::vector<std::string>& ids) {
  const auto [entry, is_new_lane] = lanes_.try_emplace(key, Lane{static_cast<LaneId>(lanes_.size()), {}});
  Lane& lane = entry->second;
  if (is_new_lane) publish_(event::LaneAdded{key});
  event::Listed listed{lane.id, {}, {}};
  std::vector<JobId> jobs;
  jobs.reserve(ids.size());
  for (const auto& id : ids) {
    const auto [job, is_new] = lane.jobs.try_emplace(id, jobs_);
    jobs.push_back(job->second);
    if (!is_new) continue;
    listed.ids.push_back(id);
    ++jobs_;
  }
  if (is_new_lane || !listed.ids.empty()) publish_(std::move(listed));
  return jobs;
}

SlotId Joiner::slot_for(std::size_t run, SlotId slot) {
  return slots_.try_emplace({run, slot}, static_cast<SlotId>(slots_.size())).first->second;
}

void Joiner::add(const Device& device) {
  if (devices_.insert(device.id).second) publish_(event::DeviceAdded{device});
}

void Joiner::add(const event::Note& note) {
  if (published_texts_.emplace("", note.text).second) publish_(note);
}

void Joiner::add(const event::LeftOut& left) {
  if (published_texts_.emplace(left.suite, left.reason).second) publish_(left);
}

}  // namespace testbay
