#include "devices/inventory.hpp"

#include <algorithm>

#include "devices/amd.hpp"
#include "devices/masks.hpp"
#include "devices/nvidia.hpp"
#include "model/error.hpp"
#include "text/architecture.hpp"
#include "text/strings.hpp"
#include "text/units.hpp"

namespace testbay {
namespace {

Inventory discover(const Environment& environment) {
  const auto nvidia = find_nvidia_units(environment);
  const auto amd = find_amd_cards(environment);
  Inventory inventory;
  // Both vendors' runtimes read CUDA_VISIBLE_DEVICES, so it need not make sense to both.
  if (!nvidia.empty()) add_nvidia(nvidia, environment, !amd.empty(), inventory);
  if (!amd.empty()) add_amd(amd, environment, !nvidia.empty(), inventory);
  inventory.found_nothing = nvidia.empty() && amd.empty();
  // WSL2 has GPUs behind this file, and no topology of AMD's.
  if (std::error_code ignored;
      !inventory.found_nothing || std::filesystem::exists(system_root(environment) / "dev/dxg", ignored))
    return inventory;
  for (const char* variable : {"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"}) {
    const auto mask = lookup(environment, variable).value_or("");
    if (mask_entries(mask).empty()) continue;
    throw SetupError(std::string(variable) + "=" + mask +
                     " names a GPU, but none was found on this machine\n" +
                     "If there is one that testbay cannot see, declare it with [[device]] in testbay.toml.");
  }
  return inventory;
}

// Those that `wanted` accepts stay or become usable, in their present order.
template <class Wanted>
void keep(Inventory& inventory, const std::string& reason, const Wanted& wanted) {
  std::vector<Device> kept;
  for (auto& device : inventory.usable) {
    if (wanted(device)) {
      kept.push_back(std::move(device));
    } else {
      inventory.hidden.push_back({std::move(device), reason});
    }
  }
  std::erase_if(inventory.hidden, [&](HiddenDevice& hidden) {
    if (!std::exchange(hidden.on_request, false) || !wanted(hidden.device)) return false;
    kept.push_back(hidden.device);
    return true;
  });
  inventory.usable = std::move(kept);
}

template <class Wanted>
bool can_offer(const Inventory& inventory, const Wanted& wanted) {
  return std::ranges::any_of(inventory.usable, wanted) ||
         std::ranges::any_of(inventory.hidden,
                             [&](const HiddenDevice& h) { return h.on_request && wanted(h.device); });
}

bool is_named(const Device& device, const std::string& entry) {
  const bool is_prefix =
      !device.declared && entry.size() > 4 && entry[3] == '-' && device.id.starts_with(entry);
  return to_number<int>(entry) == device.index || entry == device.label() || entry == device.id || is_prefix;
}

}  // namespace

bool Inventory::has(const std::string& vendor) const {
  const auto is_theirs = [&](const Device& device) { return !device.declared && device.vendor == vendor; };
  return std::ranges::any_of(usable, is_theirs) ||
         std::ranges::any_of(hidden, is_theirs, &HiddenDevice::device);
}

std::filesystem::path system_root(const Environment& environment) {
  const auto root = lookup(environment, "TESTBAY_SYSROOT").value_or("");
  return root.empty() ? "/" : root;
}

Inventory discover_devices(const Environment& environment, const std::vector<Device>& declared) {
  if (!declared.empty()) return {declared, {}, {}, {}};
  try {
    return discover(environment);
  } catch (const SetupError& error) {
    throw SetupError(std::string(error.what()) + "\nTo run the tests without a GPU, pass --devices cpu.");
  }
}

void leave_out_taken(Inventory& inventory) {
  const std::string reason = "in exclusive-process mode, and another program has it";
  const std::size_t before = inventory.usable.size();
  std::erase_if(inventory.usable, [&](const Device& device) {
    if (!inventory.exclusive.contains(device.id) || inventory.gauges.at(device.id)().processes.empty())
      return false;
    inventory.hidden.push_back({device, reason});
    inventory.notes.push_back(describe(device) + " is left out: it is " + reason);
    return true;
  });
  if (before > 0 && inventory.usable.empty()) throw SetupError("no GPU is free; " + describe(inventory));
}

void keep_listed(Inventory& inventory, const std::vector<std::string>& list) {
  for (const auto& entry : list) {
    if (can_offer(inventory, [&](const Device& device) { return is_named(device, entry); })) continue;
    throw SetupError("--devices: '" + entry + "' is not a usable device; " + describe(inventory));
  }
  keep(inventory, "not in --devices", [&](const Device& device) {
    return std::ranges::any_of(list, [&](const std::string& entry) { return is_named(device, entry); });
  });
}

void keep_families(Inventory& inventory, const std::string& families) {
  const auto wanted = [&](const Device& device) { return in_family(device.arch, families); };
  if (!can_offer(inventory, wanted))
    throw SetupError("no usable GPU matches --arch " + families + "; " + describe(inventory));
  keep(inventory, "not in --arch " + families, wanted);
}

std::string describe(const Device& device) {
  std::vector<std::string> facts = {device.name, device.arch,
                                    device.memory > 0 ? format_size(device.memory) : ""};
  std::erase(facts, "");
  return "GPU " + device.label() + (facts.empty() ? "" : " (" + join(facts, ", ") + ")");
}

std::string describe(const Inventory& inventory) {
  if (inventory.usable.empty() && inventory.hidden.empty()) return "no GPU was found on this machine";
  std::string text = "this machine has";
  for (const auto& device : inventory.usable) text += "\n  " + describe(device) + " " + device.id;
  for (const auto& hidden : inventory.hidden) text += "\n  " + describe(hidden.device) + ": " + hidden.reason;
  return text;
}

}  // namespace testbay
