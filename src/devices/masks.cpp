#include "devices/masks.hpp"

#include <algorithm>

#include "text/strings.hpp"

namespace testbay {
namespace {

template <class Describe>
std::string list_of(const std::vector<Device>& devices, const Describe& describe_one) {
  std::vector<std::string> entries;
  entries.reserve(devices.size());
  for (const auto& device : devices) entries.push_back(describe_one(device));
  return join(entries, ",");
}

// Where several devices give a variable different values, it gets the list of them.
void apply_declared(const std::vector<Device>& lease, Environment& environment) {
  std::map<std::string, std::vector<std::string>> values;
  for (const auto& device : lease) {
    for (const auto& [name, value] : device.env) {
      if (std::ranges::count(values[name], value) == 0) values[name].push_back(value);
    }
  }
  for (const auto& [name, list] : values) environment[name] = join(list, ",");
}

}  // namespace

std::vector<std::string> mask_entries(const std::string& mask) {
  auto entries = split_list(mask);
  const auto end = std::ranges::find_if(entries, [](const std::string& entry) {
    const auto word = lower(entry);
    return word.starts_with('-') || word == "none" || word == "void" || word == "nodevfiles";
  });
  entries.erase(end, entries.end());
  return entries;
}

bool sets_mask(const Device& device) {
  return std::ranges::any_of(mask_variables,
                             [&](const char* variable) { return device.env.contains(variable); });
}

void show_only(const std::vector<Device>& lease, const Inventory& machine, Environment& environment) {
  const auto ids = list_of(lease, [](const Device& device) { return device.id; });
  environment["TESTBAY_DEVICES"] = ids;
  // JAX would take three quarters of a card that several workers share.
  if (!lease.empty()) environment.emplace("XLA_PYTHON_CLIENT_PREALLOCATE", "false");
  if (!lease.empty() && lease[0].declared) {
    apply_declared(lease, environment);
    return;
  }
  // AMD's masks stack, each renumbering what the one before has left, so only one can be kept.
  for (const char* variable : mask_variables) environment.erase(variable);
  if (lease.empty() || lease[0].vendor == "nvidia") {
    environment["CUDA_VISIBLE_DEVICES"] = ids;
    if (lease.empty() || machine.has("amd")) environment["ROCR_VISIBLE_DEVICES"] = "";
    return;
  }
  // By index, since an AMD UUID can be zero or shared between partitions.
  environment["ROCR_VISIBLE_DEVICES"] =
      list_of(lease, [](const Device& device) { return std::to_string(device.index); });
  if (!machine.has("nvidia")) return;
  // HIP would obey the mask that hides the NVIDIA cards, unless it has its own.
  environment["CUDA_VISIBLE_DEVICES"] = "";
  environment["HIP_VISIBLE_DEVICES"] =
      list_of(lease, [&](const Device& device) { return std::to_string(&device - lease.data()); });
}

}  // namespace testbay
