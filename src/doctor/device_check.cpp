// The NVIDIA driver, the GPUs that a run would get, and the masks that keep others from it.
#include <algorithm>

#include "devices/masks.hpp"
#include "devices/nvidia.hpp"
#include "doctor/steps.hpp"
#include "model/error.hpp"
#include "plan/targets.hpp"
#include "text/strings.hpp"

namespace testbay {
namespace {

using NvidiaUnits = std::vector<NvidiaUnit>;

// Empty if the driver is broken.
std::optional<NvidiaUnits> check_driver(const DoctorContext& context) {
  try {
    auto units = find_nvidia_units(context.plan.environment);
    if (nvml_is_installed()) {
      context.report({Health::ok, "driver", std::string(trim("NVIDIA " + nvidia_driver_version()))});
    } else {
      context.report({Health::note, "driver", "no NVIDIA driver is installed"});
    }
    return units;
  } catch (const SetupError& error) {
    context.report(
        {Health::problem, "driver", error.what(),
         nvml_is_installed()
             ? "reboot if the driver has been upgraded, otherwise reinstall it; `nvidia-smi` must work"
             : "install the driver's utilities, or add their folder to LD_LIBRARY_PATH"});
    return std::nullopt;
  }
}

// The mask variable that a message from device discovery names; empty if there is none.
std::string mask_quoted_in(const std::string& text) {
  const auto* found = std::ranges::find_if(
      mask_variables, [&](const char* variable) { return contains(text, std::string(variable) + "="); });
  return found == mask_variables.end() ? "" : *found;
}

bool names_faulty_card(const std::string& text, const NvidiaUnits& units) {
  return std::ranges::any_of(
      units, [&](const NvidiaUnit& unit) { return !unit.fault.empty() && text.ends_with(unit.fault); });
}

Check faulty_card(const std::string& message) {
  if (contains(message, "denied"))
    return {Health::problem, "devices", message,
            "ask the batch system or the container for it, or else mask it out"};
  if (contains(message, "PROHIBITED"))
    return {Health::problem, "devices", message, "change that with `nvidia-smi --compute-mode=DEFAULT`"};
  return {Health::problem, "devices", message,
          contains(message, "MIG mode")
              ? "create an instance with `nvidia-smi mig`, or turn MIG mode off"
              : "look for Xid errors in `dmesg`, and reset the card or reboot; until then, mask it out"};
}

Check refused_devices(const std::string& error, const NvidiaUnits& units) {
  const std::string cause(first_line(error));
  if (const auto variable = mask_quoted_in(cause); !variable.empty()) {
    return {Health::problem, "masks", cause,
            "unset " + variable + ", or name only GPUs that `testbay devices` lists without it"};
  }
  if (names_faulty_card(cause, units)) return faulty_card(cause);
  return {Health::problem, "devices", error, "give --devices and --arch only what `testbay devices` lists"};
}

void report_inventory(const DoctorContext& context, const NvidiaUnits& units) {
  const Inventory& machine = context.plan.machine;
  for (const Device& device : machine.usable) {
    context.report(
        {Health::ok, "devices",
         describe(device) + " " + device.id + (device.declared ? ", declared by the config" : "")});
  }
  std::string mask;
  for (const auto& [device, reason, on_request] : machine.hidden) {
    const auto variable = mask_quoted_in(reason);
    if (!variable.empty()) mask = variable;
    if (names_faulty_card(reason, units)) {
      context.report(faulty_card(describe(device) + " " + reason));
    } else {
      context.report(
          {Health::note, variable.empty() ? "devices" : "masks", describe(device) + " is " + reason});
    }
  }
  for (const auto& note : machine.notes) {
    if (!names_faulty_card(note, units)) context.report({Health::note, "masks", note});
  }
  if (!machine.usable.empty()) return;
  if (mask.empty())
    return context.report({Health::note, "devices", "no GPU was found, so tests run on the CPU"});
  context.report({Health::problem, "masks", "every GPU is hidden, so tests would run on the CPU",
                  "unset " + mask + ", or pass --devices cpu if that is what you want"});
}

}  // namespace

void check_devices(DoctorContext& context) {
  Plan& plan = context.plan;
  if (runs_on_cpu_by_request(plan.options))
    return context.report({Health::note, "devices", "no GPU is looked for, since --devices is cpu"});
  const auto units = plan.config.devices.empty() ? check_driver(context) : NvidiaUnits{};
  if (!units) return;
  try {
    choose_devices(plan, plan.environment);
  } catch (const SetupError& error) {
    plan.machine = {};  // which GPUs are ours is not known, so no kernel may run on any
    return context.report(refused_devices(error.what(), *units));
  }
  report_inventory(context, *units);
}

}  // namespace testbay
