#include "cuda/kernels.hpp"

#include <algorithm>
#include <fstream>
#include <iterator>
#include <utility>

#include "code/digest.hpp"
#include "code/elf_file.hpp"
#include "code/signature.hpp"
#include "cuda/driver.hpp"

namespace testbay::guard::cuda {
namespace {

std::string name_of(Handle function) {
  const char* name = nullptr;
  const bool is_known = function != nullptr && (call<"cuFuncGetName">(&name, function) == status::ok ||
                                                call<"cuKernelGetName">(&name, function) == status::ok);
  return is_known && name != nullptr ? name : "";
}

int current_device() {
  int device = 0;
  call<"cuCtxGetDevice">(&device);
  return device;
}

unsigned current_architecture() {
  int major = 0;
  int minor = 0;
  call<"cuDeviceGetAttribute">(&major, attribute::major_version, current_device());
  call<"cuDeviceGetAttribute">(&minor, attribute::minor_version, current_device());
  return static_cast<unsigned>(10 * major + minor);
}

// Returns whether the driver has told them. It refuses an index past the last as an invalid value.
template <Name ask>
bool read_parameters(Handle function, std::vector<KernelParameter>& parameters) {
  Status result = status::ok;
  for (KernelParameter next;
       (result = call<ask>(function, parameters.size(), &next.offset, &next.size)) == status::ok;)
    parameters.push_back(next);
  return result == status::invalid_value;
}

void ask_driver(Handle function, DescribedKernel& kernel) {
  constexpr int static_shared_memory = 1;
  kernel.has_known_parameters = read_parameters<"cuFuncGetParamInfo">(function, kernel.parameters);
  if (kernel.parameters.empty())
    kernel.has_known_parameters |= read_parameters<"cuKernelGetParamInfo">(function, kernel.parameters);
  int bytes = 0;
  const bool is_told =
      call<"cuFuncGetAttribute">(&bytes, static_shared_memory, function) == status::ok ||
      call<"cuKernelGetAttribute">(&bytes, static_shared_memory, function, current_device()) == status::ok;
  kernel.has_shared_memory |= !is_told || bytes > 0;
}

void mark_structs(DescribedKernel& kernel) {
  const std::vector<bool> structs = structs_in_signature(kernel.name);
  if (structs.size() != kernel.parameters.size()) return;
  for (std::size_t i = 0; i < structs.size(); ++i) kernel.parameters[i].is_struct = structs[i];
}

void add_masks(const KernelCode& code, DescribedKernel& kernel) {
  const auto agree = [](const KernelParameter& in_code, const KernelParameter& told) {
    return in_code.size == 0 || in_code.size == told.size;
  };
  if (!std::ranges::equal(code.parameters, kernel.parameters, agree)) return;
  for (std::size_t i = 0; i < code.parameters.size(); ++i)
    kernel.parameters[i].mask = code.parameters[i].mask;
}

}  // namespace

void Kernels::add_module(Handle module, const void* image) {
  const auto in_file = origin_of(image, settings_.project);
  const auto added = std::make_shared<Module>(Module{in_file ? *in_file : origin_of_call(settings_.project)});
  if (!added->origin.is_vendors) {
    added->image = cuda_image_at(image);
    // The runtime's fatbins are many, and stay as they are. The program may reuse any other memory.
    if (!in_file || added->image.data() == image) added->image = added->copy = added->image;
  }
  const std::lock_guard lock(mutex_);
  modules_[module] = added;
}

void Kernels::add_module_from_file(Handle module, const char* path) {
  const auto added = std::make_shared<Module>(Module{origin_of_call(settings_.project)});
  std::ifstream file(path, std::ios::binary);
  added->image = added->copy.assign(std::istreambuf_iterator<char>(file), {});
  const std::lock_guard lock(mutex_);
  modules_[module] = added;
}

void Kernels::add_function(Handle function, Handle module, const char* name) {
  const std::lock_guard lock(mutex_);
  const auto found = modules_.find(module);
  Function& known = functions_[function];
  const auto owner = found == modules_.end() ? nullptr : found->second;
  if (known.module != owner || known.name != name) described_.erase(function);
  known = {owner, name};
}

void Kernels::add_alias(Handle alias, Handle known) {
  const std::lock_guard lock(mutex_);
  if (modules_.contains(known)) modules_[alias] = modules_.at(known);
  if (functions_.contains(known)) functions_[alias] = functions_.at(known);
}

void Kernels::forget_module(Handle module) {
  const std::lock_guard lock(mutex_);
  described_.clear();
  const auto gone = modules_.extract(module);
  if (!gone) return;
  std::erase_if(modules_, [&](const auto& entry) { return entry.second == gone.mapped(); });
  std::erase_if(functions_, [&](const auto& entry) { return entry.second.module == gone.mapped(); });
}

void Kernels::forget_descriptions() {
  const std::lock_guard lock(mutex_);
  described_.clear();
}

void Kernels::read_code(const Function& function, DescribedKernel& kernel) {
  Module& module = *function.module;
  if (!module.codes) {
    module.codes = cuda_kernels_in(std::exchange(module.image, {}), current_architecture());
    std::string().swap(module.copy);
  }
  const auto found = module.codes->find(function.name);
  if (found == module.codes->end()) return;
  kernel.code = found->second.digest;
  kernel.has_shared_memory |= found->second.may_launch_others;
  add_masks(found->second, kernel);
}

// compute-sanitizer reports any call that fails, so beside it the driver is asked nothing in vain.
std::shared_ptr<const DescribedKernel> Kernels::describe(Handle function) {
  const std::lock_guard lock(mutex_);
  if (const auto found = described_.find(function); found != described_.end()) return found->second;
  const Relaxed scope;
  Function known = functions_.contains(function) ? functions_.at(function) : Function{};
  if (known.name.empty() && !settings_.is_beside_sanitizer) known.name = name_of(function);
  const auto kernel = std::make_shared<DescribedKernel>();
  kernel->name = known.name;
  kernel->origin = known.module ? known.module->origin : origin_of_call(settings_.project);
  kernel->code.reset();
  if (!settings_.is_beside_sanitizer && function != nullptr) ask_driver(function, *kernel);
  if (kernel->origin.is_vendors) {
    kernel->code = Digest().add(kernel->origin.build).add(kernel->name).value();
    mark_structs(*kernel);
  } else if (known.module) {
    read_code(known, *kernel);
  }
  return described_[function] = kernel;
}

Handle Kernels::known_handle(Handle function, Handle kernel) {
  const std::lock_guard lock(mutex_);
  if (function == nullptr || functions_.contains(kernel)) return kernel;
  if (functions_.contains(function)) return function;
  const std::string name = name_of(function);
  const Function* namesake = nullptr;
  for (const auto& [handle, known] : functions_) {
    if (known.name != name) continue;
    if (namesake != nullptr && namesake->module != known.module) return function;
    namesake = &known;
  }
  if (namesake != nullptr) functions_[function] = Function(*namesake);
  return function;
}

}  // namespace testbay::guard::cuda
