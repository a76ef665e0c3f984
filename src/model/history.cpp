#include "model/history.hpp"

#include <algorithm>

namespace testbay {

std::string_view arch_of(const Result& result, const std::vector<Device>& devices) {
  if (result.devices.empty()) return cpu_arch;
  const auto device = std::ranges::find(devices, result.devices[0], &Device::id);
  return device == devices.end() ? cpu_arch : std::string_view(device->arch);
}

std::string History::key(std::string_view arch, std::string_view tool, std::string_view suite,
                         std::string_view id) {
  return std::string(arch).append("\n").append(tool).append("\n").append(suite).append("\n").append(id);
}

const Past* History::find(const std::string& key) const {
  const auto found = entries_.find(key);
  return found == entries_.end() ? nullptr : &found->second;
}

Past& History::revise(const std::string& key) {
  const Past* before = find(key);
  return revised_.try_emplace(key, before != nullptr ? *before : Past{}).first->second;
}

void History::add_shared(const History& shared) {
  entries_.insert(shared.entries_.begin(), shared.entries_.end());
  for (const auto& [key, past] : shared.entries_) {
    Past& joint = shared_[key.substr(key.find('\n'))];
    joint.seconds = std::max(joint.seconds, past.seconds);
    joint.needs_order = joint.needs_order || past.needs_order;
  }
}

Past History::shared(const LaneKey& lane, std::string_view id) const {
  const auto found = shared_.find(key("", lane.tool, lane.suite, id));
  return found == shared_.end() ? Past{} : found->second;
}

}  // namespace testbay
