#include "devices/nvidia.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <set>

#include "devices/cuda_driver.hpp"
#include "devices/masks.hpp"
#include "model/error.hpp"
#include "os/files.hpp"
#include "os/machine.hpp"
#include "os/query.hpp"
#include "text/strings.hpp"

namespace testbay {
namespace {

using Units = std::vector<NvidiaUnit>;

// NVML numbers all the cards, and CUDA only those that this process may open.
int cuda_index_of(const NvidiaUnit& unit, const Units& units) {
  const auto is_skipped = [&](const NvidiaUnit& other) {
    return other.is_denied && other.device.index < unit.device.index;
  };
  return unit.device.index - static_cast<int>(std::ranges::count_if(units, is_skipped));
}

// A card's index or UUID names all of its instances.
bool is_named(const NvidiaUnit& unit, const std::string& entry, const Units& units) {
  if (entry.starts_with("GPU-")) return unit.card_id.starts_with(entry);
  if (entry.starts_with("MIG-")) return unit.device.id.starts_with(entry) || unit.old_mig_id == entry;
  return !unit.is_denied && to_number<int>(entry) == cuda_index_of(unit, units);
}

bool has_index(const std::vector<std::string>& entries) {
  return std::ranges::any_of(entries,
                             [](const std::string& entry) { return to_number<int>(entry).has_value(); });
}

// The UUIDs of the GPUs that CUDA sees. Empty if it does not say.
std::vector<std::string> ask_cuda(const Environment& environment) {
  try {
    const auto answer =
        query({{own_program(), std::string(cuda_probe_argument)}, environment, ""}, "CUDA", 60);
    return split_list(replace_all(answer, "\n", ","));
  } catch (const SetupError&) {
    return {};
  }
}

// Whether an MPS daemon is running where CUDA looks for one.
bool has_mps(const Environment& environment) {
  const auto given = lookup(environment, "CUDA_MPS_PIPE_DIRECTORY").value_or("");
  const auto folder = given.empty() ? system_root(environment) / "tmp/nvidia-mps" : fs::path(given);
  std::error_code ignored;
  return fs::exists(folder / "nvidia-cuda-mps-control.pid", ignored);
}

// Indices are replaced by the UUIDs that CUDA reports where its numbering may differ from the bus's: it puts
// different models fastest first, and under MPS it counts only the cards that the daemon serves.
std::vector<std::string> entries_in_bus_order(const std::string& mask, const Units& units,
                                              const Environment& environment, Inventory& inventory) {
  auto entries = mask_entries(mask);
  std::set<std::string> models;
  for (const auto& unit : units) {
    if (!unit.device.instance && unit.fault.empty()) models.insert(unit.device.name + unit.device.arch);
  }
  const bool is_in_bus_order = models.size() < 2 || lookup(environment, "CUDA_DEVICE_ORDER") == "PCI_BUS_ID";
  if (!has_index(entries) || (is_in_bus_order && !inventory.has_mps)) return entries;
  if (auto uuids = ask_cuda(environment); uuids.size() == entries.size()) return uuids;
  inventory.notes.push_back("CUDA did not say which GPUs CUDA_VISIBLE_DEVICES=" + mask +
                            " means, so it is read in the order of nvidia-smi");
  return entries;
}

std::vector<std::size_t> resolve_mask(const std::string& mask, const std::vector<std::string>& entries,
                                      const Units& units, bool mask_is_shared) {
  std::vector<std::size_t> chosen;
  for (const auto& entry : entries) {
    std::set<std::string> meanings;
    for (const auto& unit : units) {
      if (is_named(unit, entry, units))
        meanings.insert(entry.starts_with("MIG-") ? unit.device.id : unit.card_id);
    }
    if (meanings.size() != 1 && mask_is_shared) break;
    if (meanings.size() != 1) {
      throw SetupError(fmt::format(
          "CUDA_VISIBLE_DEVICES={} names '{}', which is {}; this machine has {}", mask, entry,
          meanings.empty() ? "not there" : "ambiguous",
          plural(cuda_index_of(units.back(), units) + (units.back().is_denied ? 0 : 1), "NVIDIA GPU")));
    }
    for (std::size_t i = 0; i < units.size(); ++i) {
      if (is_named(units[i], entry, units) && std::ranges::count(chosen, i) == 0) chosen.push_back(i);
    }
  }
  return chosen;
}

std::string uuid_of(const CudaDriver& cuda, int device) {
  std::array<unsigned char, 16> uuid{};
  cuda.call("cuDeviceGetUuid", static_cast<void*>(uuid.data()), device);
  const auto part = [&](int first, int end) {
    return fmt::join(uuid.begin() + first, uuid.begin() + end, "");
  };
  return fmt::format("GPU-{:02x}-{:02x}-{:02x}-{:02x}-{:02x}", part(0, 4), part(4, 6), part(6, 8),
                     part(8, 10), part(10, 16));
}

// The units that are visible without a mask: all of them, unless an MPS daemon serves only some.
std::vector<std::size_t> unmasked(const Units& units, const Environment& environment, bool under_mps) {
  const auto served = under_mps && units.size() > 1 ? ask_cuda(environment) : Names{};
  std::vector<std::size_t> visible;
  for (std::size_t i = 0; i < units.size(); ++i) {
    if (served.empty() || std::ranges::count(served, units[i].card_id) > 0) visible.push_back(i);
  }
  return visible;
}

// CUDA's numbers are not known beside MIG instances or a card that has failed, nor under MPS.
void add_indices(const Units& units, const std::optional<std::string>& mask, Inventory& inventory) {
  const auto entries = mask_entries(mask.value_or(""));
  inventory.prefers_uuids =
      std::ranges::any_of(units, &NvidiaUnit::is_denied) || (!entries.empty() && !has_index(entries));
  const auto is_plain = [](const NvidiaUnit& unit) {
    return !unit.device.instance && (unit.fault.empty() || unit.is_denied);
  };
  if (inventory.has_mps || !std::ranges::all_of(units, is_plain)) return;
  for (const NvidiaUnit& unit : units) inventory.cuda_indices[unit.device.id] = cuda_index_of(unit, units);
}

void bound_by_host_memory(NvidiaUnit& unit, const fs::path& root) {
  const std::uint64_t total = unit.device.memory = total_memory(root);
  unit.gauge = [own = std::move(unit.gauge), total, root] {
    Usage usage = own();
    usage.used = total - std::min(total, available_memory(root).value_or(total));
    return usage;
  };
}

}  // namespace

Units find_nvidia_units(const Environment& environment) {
  if (nvml_is_installed()) {
    Units units = list_nvidia_units();
    for (NvidiaUnit& unit : units) {
      if (unit.shares_host_memory) bound_by_host_memory(unit, system_root(environment));
    }
    return units;
  }
  const auto control = system_root(environment) / "dev/nvidiactl";
  std::error_code ignored;
  if (!fs::exists(control, ignored)) return {};
  throw SetupError(control.string() + " exists, but the driver's libnvidia-ml.so.1 cannot be loaded; " +
                   "in a container, add `utility` to NVIDIA_DRIVER_CAPABILITIES");
}

void add_nvidia(const Units& units, const Environment& environment, bool mask_is_shared,
                Inventory& inventory) {
  const auto mask = lookup(environment, "CUDA_VISIBLE_DEVICES");
  inventory.has_mps = has_mps(environment);
  add_indices(units, mask, inventory);
  const auto visible = mask ? resolve_mask(*mask, entries_in_bus_order(*mask, units, environment, inventory),
                                           units, mask_is_shared)
                            : unmasked(units, environment, inventory.has_mps);

  for (const auto i : visible) {
    if (!units[i].fault.empty()) continue;
    inventory.usable.push_back(units[i].device);
    inventory.gauges[units[i].device.id] = units[i].gauge;
    // Under MPS the one process allowed is the MPS server, through which workers can share the card.
    if (units[i].is_exclusive && !inventory.has_mps) inventory.exclusive.insert(units[i].device.id);
  }
  for (std::size_t i = 0; i < units.size(); ++i) {
    const NvidiaUnit& unit = units[i];
    if (std::ranges::count(visible, i) == 0) {
      inventory.hidden.push_back(
          {unit.device, mask ? "hidden by CUDA_VISIBLE_DEVICES=" + *mask : "not served by MPS"});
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
