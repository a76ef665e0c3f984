#include "devices/inventory.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "devices/nvidia.hpp"
#include "model/error.hpp"
#include "text/strings.hpp"
#include "text/units.hpp"

namespace testbay {

Inventory discover_devices(const Environment& environment) {
  try {
    return discover_nvidia(environment);
  } catch (const SetupError& error) {
    throw SetupError(std::string(error.what()) + "\nTo run the tests without a GPU, pass --devices cpu.");
  }
}

void keep_listed(Inventory& inventory, const std::vector<std::string>& list) {
  std::vector<Device> kept;
  for (const auto& entry : list) {
    const auto named = [&](const Device& device) {
      return to_number<int>(entry) == device.index || device.id == entry ||
             (contains(entry, "-") && device.id.starts_with(entry));
    };
    if (std::ranges::any_of(kept, named)) continue;
    if (std::ranges::count_if(inventory.usable, named) != 1) {
      throw SetupError("--devices: '" + entry + "' is not one usable device; " + describe(inventory));
    }
    const auto found = std::ranges::find_if(inventory.usable, named);
    kept.push_back(*found);
    inventory.usable.erase(found);
  }
  for (auto& device : inventory.usable) inventory.hidden.push_back({std::move(device), "not in --devices"});
  inventory.usable = std::move(kept);
}

void show_only(const std::vector<Device>& devices, Environment& environment) {
  std::vector<std::string> ids;
  ids.reserve(devices.size());
  for (const auto& device : devices) ids.push_back(device.id);
  environment["TESTBAY_DEVICES"] = join(ids, ",");
  environment["CUDA_VISIBLE_DEVICES"] = join(ids, ",");
  // JAX would take three quarters of the card, which several workers share.
  if (!devices.empty()) environment.emplace("XLA_PYTHON_CLIENT_PREALLOCATE", "false");
}

std::string describe(const Device& device) {
  std::vector<std::string> facts = {device.name, device.arch,
                                    device.memory > 0 ? format_size(device.memory) : ""};
  std::erase(facts, "");
  return fmt::format("GPU {}", device.index) + (facts.empty() ? "" : " (" + join(facts, ", ") + ")");
}

std::string describe(const Inventory& inventory) {
  if (inventory.usable.empty() && inventory.hidden.empty()) return "no GPU was found on this machine";
  std::string text = "this machine has";
  for (const auto& device : inventory.usable) text += "\n  " + describe(device) + " " + device.id;
  for (const auto& [device, reason] : inventory.hidden) text += "\n  " + describe(device) + ": " + reason;
  return text;
}

}  // namespace testbay
