#include "plan/targets.hpp"

#include <algorithm>

#include "devices/architecture.hpp"
#include "devices/masks.hpp"
#include "model/error.hpp"
#include "os/query.hpp"
#include "text/printable.hpp"
#include "text/strings.hpp"

namespace testbay {
namespace {

using Indices = std::vector<std::size_t>;

// Empty if no flag asks for a GPU.
std::string flag_that_needs_gpu(const Options& options, bool has_launcher) {
  if (!options.arch.empty()) return "--arch";
  // Where a launcher may provide them, each suite is asked in its turn.
  if (options.settings.need_gpu() && !has_launcher) return options.settings.gpus ? "--gpus" : "--gpu-memory";
  return options.devices.empty() || runs_on_cpu_by_request(options) ? "" : "--devices " + options.devices;
}

void keep_supported(const Plan& plan, const Lane& lane, Indices& devices, Names& notes) {
  auto argv = plan.stages[lane.stage].config.list_archs;
  if (argv.empty()) return;
  argv[0] = locate_program(argv[0], plan.base(), lane.environment);
  const auto printed = query({argv, lane.environment, plan.base()},
                             "suite " + lane.key.suite + ": list_archs", lane.limits.startup);
  const auto supports =
      "its build supports " +
      (trim(printed).empty() ? "nothing" : fit(printable(replace_all(trim(printed), "\n", " ")), 300));
  std::erase_if(devices, [&](std::size_t index) {
    const Device& device = plan.devices()[index];
    if (runs_code_for(device.arch, printed)) return false;
    notes.push_back(lane.key.suite + ": " + describe(device) + " is left out, since " + supports);
    return true;
  });
  if (!devices.empty()) return;
  throw SetupError("suite " + lane.key.suite + " can use no GPU here: " + supports + ", and " +
                   describe(plan.machine));
}

std::vector<Target> spread(const Plan& plan, const Indices& devices, Each each) {
  if (each == Each::any) return {{"", devices, {}}};
  std::vector<Target> targets;
  for (const auto index : devices) {
    const Device& device = plan.devices()[index];
    const auto& name = each == Each::device || device.arch.empty() ? device.id : device.arch;
    if (std::ranges::count(targets, name, &Target::name) > 0) continue;
    Target& target = targets.emplace_back();
    target.name = name;
    if (name == device.id) target.anchor = index;
    std::ranges::copy_if(devices, std::back_inserter(target.devices),
                         [&](std::size_t other) { return plan.devices()[other].arch == device.arch; });
  }
  return targets;
}

bool is_mask(const EnvChange& change) { return std::ranges::count(mask_variables, change.name) > 0; }

// What a driver will see in the tests, but with the inherited masks.
Environment for_discovery(const Config& config, const Environment& inherited) {
  auto changes = config.scope.env;
  std::erase_if(changes, is_mask);
  return changed(inherited, changes);
}

void set_mask_form(Plan& plan) {
  Inventory& machine = plan.machine;
  machine.mask_form = merged_mask_form(plan.options, plan.config);
  const bool has_nvidia =
      std::ranges::count(machine.usable, "nvidia", &Device::vendor) > 0 && machine.has("nvidia");
  if (machine.mask_form == MaskForm::index && has_nvidia && machine.cuda_indices.empty()) {
    throw SetupError(
        "the mask form is index, but with MIG, MPS or a faulty card only UUIDs are sure to name the right "
        "GPU; use auto");
  }
  const auto has_own_mask = [](const Stage& stage) {
    return std::ranges::any_of(stage.config.scope.env, is_mask);
  };
  if ((machine.has("nvidia") || machine.has("amd")) && std::ranges::any_of(plan.stages, has_own_mask)) {
    plan.notes.emplace_back(
        "each worker's own mask replaces that of the config's env; --devices chooses the GPUs, and mask_form "
        "their spelling");
  }
}

void note_sharing(Plan& plan) {
  for (const Device& device : plan.devices()) {
    if (plan.machine.exclusive.contains(device.id))
      plan.notes.push_back(describe(device) +
                           " is in exclusive-process mode, so it has one worker at a time");
  }
  if (!plan.machine.has_mps || plan.devices().empty()) return;
  plan.notes.push_back(
      std::string("MPS is running, under which one worker's fault fails the others on its GPU") +
      (plan.options.jobs ? "" : ", so each GPU has one worker at a time; -j allows more"));
}

}  // namespace

bool takes_one_worker(const Plan& plan, const Device& device) {
  return plan.machine.exclusive.contains(device.id) ||
         (plan.machine.has_mps && device.vendor == "nvidia" && !plan.options.jobs);
}

bool runs_on_cpu_by_request(const Options& options) { return lower(options.devices) == "cpu"; }

bool is_all_remote(const Lane& lane) { return lane.has_remote_ranks && lane.settings.usual().ranks > 0U; }

void refuse_without_gpu(const Plan& plan, const std::string& who) {
  if (runs_on_cpu_by_request(plan.options)) throw UsageError(who + " needs a GPU, but --devices is cpu");
  if (!plan.devices().empty()) throw UsageError(who + " needs a GPU, but the tests have gpus = 0");
  throw SetupError(who + " needs a GPU, but " + describe(plan.machine));
}

void choose_devices(Plan& plan, const Environment& environment) {
  const Options& options = plan.options;
  Inventory& machine = plan.machine;
  if (!runs_on_cpu_by_request(options)) {
    machine = discover_devices(for_discovery(plan.config, environment), plan.config.devices);
    if (!options.devices.empty() && lower(options.devices) != "gpu")
      keep_listed(machine, split_list(options.devices));
    if (!options.arch.empty()) keep_families(machine, options.arch);
    leave_out_taken(machine);
    plan.notes = plan.notes + machine.notes;
    set_mask_form(plan);
    note_sharing(plan);
  }
  if (!machine.usable.empty()) return;
  const bool has_launcher = std::ranges::any_of(plan.stages, [&](const Stage& stage) {
    const SuiteSettings settings(options, stage.config.scope);
    return stage.left_out.empty() && settings.usual().ranks > 0U &&
           starts_remote_ranks(settings.launch, environment);
  });
  if (const auto flag = flag_that_needs_gpu(options, has_launcher); !flag.empty())
    refuse_without_gpu(plan, flag);
  if (runs_on_cpu_by_request(options) || has_launcher) return;
  plan.notes.push_back(
      (machine.hidden.empty() ? "no GPU was found" : "every GPU is " + machine.hidden[0].reason) +
      ", so the tests run on the CPU" +
      (machine.found_nothing ? ", unless their own runtime finds one: none is hidden from them" : ""));
}

Indices devices_for(const Plan& plan, const Lane& lane, Names& notes) {
  const std::string& families = lane.settings.arch;
  if (is_all_remote(lane)) return {};
  if (plan.devices().empty()) {
    const bool needs_gpu = lane.settings.usual().need_gpu() || !families.empty();
    if (needs_gpu && !runs_on_cpu_by_request(plan.options))
      refuse_without_gpu(plan, "suite " + lane.key.suite);
    return {};
  }
  Indices devices;
  for (std::size_t index = 0; index < plan.devices().size(); ++index) {
    if (families.empty() || in_family(plan.devices()[index].arch, families)) devices.push_back(index);
  }
  if (devices.empty()) {
    throw SetupError("suite " + lane.key.suite + ": no usable GPU matches arch " + families + "; " +
                     describe(plan.machine));
  }
  keep_supported(plan, lane, devices, notes);
  return devices;
}

std::vector<Target> targets_for(const Plan& plan, const SuiteSettings& settings, const Indices& devices) {
  const bool on_cpu = devices.empty() || settings.usual().gpus == 0U;
  return spread(plan, devices, on_cpu ? Each::any : settings.each);
}

}  // namespace testbay
