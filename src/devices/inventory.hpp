// The machine's devices: which may be used, which are hidden, and why.
#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "devices/usage.hpp"
#include "model/device.hpp"
#include "model/mask_form.hpp"
#include "os/process.hpp"

namespace testbay {

struct HiddenDevice {
  Device device;
  std::string reason;
  bool on_request = false;  // it is used if --devices or --arch names it
};

struct Inventory {
  std::vector<Device> usable;
  std::vector<HiddenDevice> hidden;
  std::map<std::string, Gauge> gauges;  // by id
  std::vector<std::string> notes;
  MaskForm mask_form = MaskForm::automatic;
  // By id, as CUDA numbers them in the order of the bus. Empty where that is not known.
  std::map<std::string, int> cuda_indices = {};
  bool prefers_uuids = false;            // an index would be ambiguous, or the inherited mask has UUIDs
  std::set<std::string> exclusive = {};  // the ids of those that take only one process at a time
  bool has_mps = false;
  // Discovery saw no GPU. The masks are then left alone, because the tests' runtime may still find one.
  bool found_nothing = false;

  // Whether the machine has any of this vendor's, usable or not.
  bool has(const std::string& vendor) const;
};

// The folder that holds sys/ and dev/.
std::filesystem::path system_root(const Environment& environment);

// Declared devices, if there are any, replace discovery.
// Throws a SetupError if a driver is broken, or if an inherited mask names a device that is not there.
Inventory discover_devices(const Environment& environment, const std::vector<Device>& declared);

// Hides the exclusive devices that another program has. Throws a SetupError if that leaves none.
void leave_out_taken(Inventory& inventory);

// Keeps the devices in a list of indices and ids. Throws a SetupError for one that is not usable.
void keep_listed(Inventory& inventory, const std::vector<std::string>& list);
// Keeps the devices of these families. Throws a SetupError if there is none.
void keep_families(Inventory& inventory, const std::string& families);

// "GPU 0 (NVIDIA H100, sm_90, 79.6 GiB)".
std::string describe(const Device& device);

// Lists the devices, and why each hidden one is hidden, for an error that says that no device fits.
std::string describe(const Inventory& inventory);

}  // namespace testbay
