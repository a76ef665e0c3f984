// `testbay devices`: what was found, what is hidden, and why.
#include "cli/outputs.hpp"
#include "cli/verbs.hpp"
#include "plan/targets.hpp"
#include "report/files.hpp"
#include "text/printable.hpp"

namespace testbay {

int devices_verb(const Options& options) {
  Plan plan;
  plan.options = options;
  plan.config = load_config(options, inherited_environment(), false);
  choose_devices(plan, inherited_environment());
  const Inventory& inventory = plan.machine;
  Console console = open_console(options.reports);
  for (const auto& device : inventory.usable) {
    console.line(console.paint(Style::good, "usable") + "  " +
                 printable(describe(device) + "  " + device.id));
  }
  for (const auto& [device, reason, on_request] : inventory.hidden) {
    console.line(console.paint(Style::doubtful, "hidden") + "  " +
                 printable(describe(device) + "  " + device.id + "  " + reason));
  }
  for (const auto& note : inventory.notes) console.note(note);
  if (inventory.usable.empty()) console.line("No GPU is usable, so tests would run on the CPU.");
  console.flush();
  if (!options.reports.json.empty()) write_devices_json(inventory.usable, options.reports.json);
  return 0;
}

}  // namespace testbay
