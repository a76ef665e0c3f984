// Masks, AMD's topology, and the names of architectures.
#include <algorithm>
#include <set>

#include "devices/amd.hpp"
#include "devices/architecture.hpp"
#include "devices/masks.hpp"
#include "devices/nvidia.hpp"
#include "os/files.hpp"
#include "target.hpp"

namespace testbay::fuzz {
namespace {

// Of one model, so that CUDA is not asked for their order. The last two are instances of one card.
std::vector<NvidiaUnit> some_nvidia_units() {
  std::vector<NvidiaUnit> units;
  for (const char* id : {"GPU-aa11", "GPU-aa22", "MIG-bb11", "MIG-bb22"}) {
    NvidiaUnit& unit = units.emplace_back();
    const int place = static_cast<int>(units.size()) - 1;
    unit.device.id = id;
    unit.device.vendor = "nvidia";
    unit.device.index = std::min(place, 2);
    unit.card_id = place < 2 ? id : "GPU-cc33";
    if (place >= 2) unit.device.instance = place - 2;
  }
  return units;
}

std::vector<AmdCard> read_topology(std::string_view& input) {
  for (const char* file : {"0/properties", "0/mem_banks/0/properties", "1/properties", "2/properties"})
    write_file(scratch() / "sys/class/kfd/kfd/topology/nodes" / file, take_until(input, '\0'));
  return find_amd_cards({{"TESTBAY_SYSROOT", scratch()}});
}

void check_devices(std::string_view input) {
  const auto vendors = take_choice(input, 3);
  const auto units = vendors == 0 ? std::vector<NvidiaUnit>{} : some_nvidia_units();
  Environment environment;
  for (const char* variable : mask_variables) {
    if (const auto mask = take_until(input, '\0'); !mask.empty()) environment[variable] = mask.substr(1);
  }
  const auto families = take_until(input, '\0');
  const auto cards = vendors == 1 ? std::vector<AmdCard>{} : read_topology(input);
  const auto inventory_under = [&](const Environment& masks) {
    Inventory inventory;
    if (!units.empty()) add_nvidia(units, masks, !cards.empty(), inventory);
    if (!cards.empty()) add_amd(cards, masks, !units.empty(), inventory);
    return inventory;
  };

  const Inventory machine = inventory_under(environment);
  std::set<std::string> ids;
  for (const auto& device : machine.usable) ids.insert(device.id);
  for (const auto& hidden : machine.hidden) ids.insert(hidden.device.id);
  require(ids.size() == units.size() + cards.size() &&
              ids.size() == machine.usable.size() + machine.hidden.size(),
          "each device has an id of its own, and is either usable or hidden");

  for (const Device& device : machine.usable) {
    Environment leased = environment;
    show_only({device}, machine, leased);
    const auto seen = inventory_under(leased).usable;
    require(seen.size() == 1 && seen[0].id == device.id, "a worker sees its lease and nothing else");
    if (device.arch.empty()) continue;
    require(in_family(device.arch, families + "," + device.arch), "a card is in any list that names it");
  }
  require(runs_code_for("sm_90", families + " 8.0+PTX"), "one target that fits is enough");
}

const Target devices_target("devices", check_devices);

}  // namespace
}  // namespace testbay::fuzz
