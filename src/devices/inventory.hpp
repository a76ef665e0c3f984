// The machine's devices: which may be used, which are hidden, and why.
#pragma once

#include <string>
#include <vector>

#include "model/device.hpp"
#include "os/process.hpp"

namespace testbay {

struct HiddenDevice {
  Device device;
  std::string reason;
};

struct Inventory {
  std::vector<Device> usable;
  std::vector<HiddenDevice> hidden;
};

// Throws a SetupError if a driver is broken, or if an inherited mask names a device that is not there.
Inventory discover_devices(const Environment& environment);

// Keeps the devices in a list of indices and ids. Throws a SetupError for one that is not usable.
void keep_listed(Inventory& inventory, const std::vector<std::string>& list);

// Sets the variables that make a process see these devices and no other.
void show_only(const std::vector<Device>& devices, Environment& environment);

// "GPU 0 (NVIDIA H100, sm_90, 79.6 GiB)".
std::string describe(const Device& device);

// What there is and why it cannot be used, for an error that says that no device fits.
std::string describe(const Inventory& inventory);

}  // namespace testbay
