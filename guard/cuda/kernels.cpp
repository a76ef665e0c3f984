#include "cuda/kernels.hpp"

#include <cstring>

#include "cuda/driver.hpp"

namespace testbay::guard::cuda {
namespace {

// `extra` has keys and values in turn, and one of them is a buffer with all the arguments.
const char* buffer_in(void** extra) {
  constexpr std::uintptr_t buffer_key = 1;
  for (; extra != nullptr && extra[0] != nullptr; extra += 2) {
    if (reinterpret_cast<std::uintptr_t>(extra[0]) == buffer_key) return static_cast<const char*>(extra[1]);
  }
  return nullptr;
}

}  // namespace

std::vector<Kernels::Parameter> Kernels::parameters_of(Handle function) {
  std::vector<Parameter> parameters;
  for (Parameter next;
       call<"cuFuncGetParamInfo">(function, parameters.size(), &next.offset, &next.size) == status::ok;)
    parameters.push_back(next);
  if (!parameters.empty()) return parameters;
  for (Parameter next;
       call<"cuKernelGetParamInfo">(function, parameters.size(), &next.offset, &next.size) == status::ok;)
    parameters.push_back(next);
  return parameters;
}

std::vector<Address> Kernels::pointers_in(const KernelCall& launch, bool inside_structs) {
  std::vector<Address> pointers;
  const char* buffer = buffer_in(launch.extra);
  if (launch.function == nullptr || (launch.parameters == nullptr && buffer == nullptr)) return pointers;
  const std::lock_guard lock(mutex_);
  const auto [entry, is_new] = known_.try_emplace(launch.function);
  if (is_new) entry->second = parameters_of(launch.function);
  pointers.reserve(entry->second.size());
  for (std::size_t i = 0; i < entry->second.size(); ++i) {
    const auto [offset, size] = entry->second[i];
    if (size != sizeof(Address) && !inside_structs) continue;
    const char* value = buffer != nullptr ? buffer + offset : static_cast<const char*>(launch.parameters[i]);
    for (std::size_t at = 0; value != nullptr && at + sizeof(Address) <= size; at += sizeof(Address))
      std::memcpy(&pointers.emplace_back(), value + at, sizeof(Address));
  }
  return pointers;
}

std::string Kernels::name_of(Handle function) {
  const char* name = nullptr;
  const bool is_known = function != nullptr && (call<"cuFuncGetName">(&name, function) == status::ok ||
                                                call<"cuKernelGetName">(&name, function) == status::ok);
  return is_known && name != nullptr ? name : "";
}

void Kernels::forget_all() {
  const std::lock_guard lock(mutex_);
  known_.clear();
}

}  // namespace testbay::guard::cuda
