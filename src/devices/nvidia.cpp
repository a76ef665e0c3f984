#include "devices/nvidia.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

#include "devices/cuda_driver.hpp"
#include "devices/masks.hpp"
#include "model/error.hpp"
#include "os/files.hpp"
#include "os/query.hpp"
#include "text/strings.hpp"

namespace testbay {
namespace {

using Units = std::vector<NvidiaUnit>;

// A card's index or UUID names all of its instances.
bool is_named(const NvidiaUnit& unit, const std::string& entry) {
  if (entry.starts_with("GPU-")) return unit.card_id.starts_with(entry);
  if (entry.starts_with("MIG-")) return unit.device.id.starts_with(entry) || unit.old_mig_id == entry;
  return to_number<int>(entry) == unit.device.index;
}

// CUDA numbers cards of different models fastest first, in an order that only it knows.
std::vector<std::string> entries_in_bus_order(const std::string& mask, const Units& units,
                                              const Environment& environment, Inventory& inventory) {
  auto entries = mask_entries(mask);
  std::set<std::string> models;
  for (const auto& unit : units) {
    if (!unit.device.instance && unit.fault.empty()) models.insert(unit.device.name + unit.device.arch);
  }
  const bool by_index = std::ranges::any_of(
      entries, [](const std::string& entry) { return to_number<int>(entry).has_value(); });
  if (models.size() < 2 || !by_index || lookup(environment, "CUDA_DEVICE_ORDER") == "PCI_BUS_ID")
    return entries;
  try {
    const auto answer =
        query({{own_program(), std::string(cuda_probe_argument)}, environment, ""}, "CUDA", 60);
    auto uuids = split_list(replace_all(answer, "\n", ","));
    if (uuids.size() == entries.size()) return uuids;
  } catch (const SetupError&) {  // NOLINT(bugprone-empty-catch): the note below covers it
  }
  inventory.notes.push_back("CUDA did not say which of these different GPUs CUDA_VISIBLE_DEVICES=" + mask +
                            " means, so it is read in the order of nvidia-smi");
  return entries;
}

std::vector<std::size_t> resolve_mask(const std::string& mask, const std::vector<std::string>& entries,
                                      const Units& units, bool mask_is_shared) {
  std::vector<std::size_t> chosen;
  for (const auto& entry : entries) {
    std::set<std::string> meanings;
    for (const auto& unit : units) {
      if (is_named(unit, entry)) meanings.insert(entry.starts_with("MIG-") ? unit.device.id : unit.card_id);
    }
    if (meanings.size() != 1 && mask_is_shared) break;
    if (meanings.size() != 1) {
      throw SetupError(fmt::format("CUDA_VISIBLE_DEVICES={} names '{}', which is {}; this machine has {}",
                                   mask, entry, meanings.empty() ? "not there" : "ambiguous",
                                   plural(units.back().device.index + 1, "NVIDIA GPU")));
    }
    for (std::size_t i = 0; i < units.size(); ++i) {
      if (is_named(units[i], entry) && std::ranges::count(chosen, i) == 0) chosen.push_back(i);
    }
  }
  return chosen;
}

std::string uuid_of(const CudaDriver& cuda, int device) {
  std::array<unsigned char, 16> uuid{};
  cuda.call("cuDeviceGetUuid", static_cast<void*>(uuid.data()), device);
  std::string text = "GPU";
  for (std::size_t i = 0; i < uuid.size(); ++i) {
    text += fmt::format("{}{:02x}", i == 0 || i == 4 || i == 6 || i == 8 || i == 10 ? "-" : "", uuid.at(i));
  }
  return text;
}

}  // namespace

Units find_nvidia_units(const Environment& environment) {
  if (nvml_is_installed()) return list_nvidia_units();
  const auto control = system_root(environment) / "dev/nvidiactl";
  std::error_code ignored;
  if (!fs::exists(control, ignored)) return {};
  throw SetupError(control.string() + " exists, but the driver's libnvidia-ml.so.1 cannot be loaded; " +
                   "in a container, add `utility` to NVIDIA_DRIVER_CAPABILITIES");
}

void add_nvidia(const Units& units, const Environment& environment, bool mask_is_shared,
                Inventory& inventory) {
  const auto mask = lookup(environment, "CUDA_VISIBLE_DEVICES");
  std::vector<std::size_t> visible;
  if (mask)
    visible = resolve_mask(*mask, entries_in_bus_order(*mask, units, environment, inventory), units,
                           mask_is_shared);
  for (std::size_t i = 0; !mask && i < units.size(); ++i) visible.push_back(i);

  for (const auto i : visible) {
    if (!units[i].fault.empty()) continue;
    inventory.usable.push_back(units[i].device);
    inventory.gauges[units[i].device.id] = units[i].gauge;
  }
  for (std::size_t i = 0; i < units.size(); ++i) {
    const NvidiaUnit& unit = units[i];
    if (std::ranges::count(visible, i) == 0) {
      inventory.hidden.push_back({unit.device, "hidden by CUDA_VISIBLE_DEVICES=" + mask.value_or("")});
    } else if (!unit.fault.empty()) {
      if (mask || inventory.usable.empty()) throw SetupError(describe(unit.device) + " " + unit.fault);
      inventory.hidden.push_back({unit.device, unit.fault});
      inventory.notes.push_back(describe(unit.device) + " is left out: it " + unit.fault);
    }
  }
}

int cuda_probe_main() {
  try {
    const CudaDriver cuda;
    int count = 0;
    cuda.call("cuInit", 0U);
    cuda.call("cuDeviceGetCount", &count);
    for (int device = 0; device < count; ++device) write_file("-", uuid_of(cuda, device) + '\n');
  } catch (const SetupError&) {
    return exit_status::failed;
  }
  return exit_status::ok;
}

}  // namespace testbay
