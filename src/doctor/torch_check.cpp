#include "doctor/torch_check.hpp"

#include <algorithm>

#include "devices/architecture.hpp"
#include "devices/masks.hpp"

namespace testbay {
namespace {

struct TorchBuild {
  std::string vendor;  // empty for the CPU
  std::string description;
};

TorchBuild build_of(const PythonFacts& torch) {
  const auto built = torch["version"] + ", built for ";
  if (!torch["hip"].empty()) return {"amd", built + "ROCm " + torch["hip"]};
  if (!torch["cuda"].empty()) return {"nvidia", built + "CUDA " + torch["cuda"]};
  return {"", built + "the CPU"};
}

// `gpus` are of the build's vendor.
void check_architectures(const Examination& exam, const std::string& build, const std::string& targets,
                         const std::vector<Device>& gpus) {
  if (targets.empty()) return exam.tell({Health::note, "torch", build + ", does not say for which cards"});
  std::vector<std::string> told;
  for (const Device& gpu : gpus) {
    if (gpu.arch.empty() || std::ranges::count(told, gpu.arch) > 0) continue;
    told.push_back(gpu.arch);
    if (runs_code_for(gpu.arch, targets)) {
      exam.tell({Health::ok, "torch", build + ", has code for " + gpu.arch});
    } else {
      exam.tell({Health::problem, "torch", build + ", has no code for " + gpu.arch + ", only for " + targets,
                 "install a build of torch for " + gpu.arch + ", or keep tests off that card with --arch"});
    }
  }
}

}  // namespace

void check_torch(const Examination& exam, Interpreter python) {
  // Nothing is known of what a declared device can run.
  auto gpus = exam.plan.devices();
  std::erase_if(gpus, [](const Device& device) { return device.declared; });
  const auto ask_on = [&](const std::string& vendor) {
    auto lease = gpus;
    std::erase_if(lease, [&](const Device& device) { return device.vendor != vendor; });
    show_only(lease, exam.plan.machine, python.environment);
    return std::pair(python.ask("torch"), lease);
  };
  auto [torch, lease] = ask_on(gpus.empty() ? "" : gpus.front().vendor);
  const auto build = build_of(torch);
  const bool has_vendor = std::ranges::count(gpus, build.vendor, &Device::vendor) > 0;
  // A lease has one vendor's cards, and the machine may have both.
  if (has_vendor && lease.front().vendor != build.vendor) std::tie(torch, lease) = ask_on(build.vendor);

  if (torch.reply.timed_out()) {
    exam.tell({Health::problem, "torch", "importing it and starting the driver " + torch.reply.failure(),
               "try again, since a first import from a network disk is slow; then see that the GPUs answer"});
  } else if (!torch.reply.succeeded()) {
    exam.tell({Health::problem, "torch", "importing it " + torch.reply.failure(),
               "reinstall it; `" + python.program + " -c 'import torch'` must work"});
  } else if (torch["version"].empty()) {
    exam.tell({Health::note, "torch", "is not installed"});
  } else if (gpus.empty()) {
    exam.tell({Health::ok, "torch", build.description});
  } else if (!has_vendor) {
    exam.tell(
        {Health::problem, "torch", build.description + ", cannot use " + describe(gpus.front()),
         std::string("install a build of torch for ") + (gpus.front().vendor == "amd" ? "ROCm" : "CUDA")});
  } else if (torch["sees_gpu"].empty()) {
    exam.tell({Health::problem, "torch", build.description + ", sees no GPU",
               "mend any problem above first; then upgrade the driver, or install a build for an older one"});
  } else {
    check_architectures(exam, build.description, torch["architectures"], lease);
  }
}

}  // namespace testbay
