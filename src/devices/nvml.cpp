#include "devices/nvml.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <array>
#include <limits>

#include "model/error.hpp"
#include "os/event_loop.hpp"

namespace testbay {
namespace {

using Handle = void*;

constexpr int success = 0;
constexpr int not_supported = 3;
constexpr int no_permission = 4;
constexpr int insufficient_size = 7;
constexpr int function_not_found = 13;
constexpr int gpu_is_lost = 15;
constexpr int reset_required = 16;
constexpr int unknown_error = 999;

constexpr int default_compute_mode = 0;
constexpr int prohibited_compute_mode = 2;

struct Memory {
  unsigned long long total = 0;
  unsigned long long free = 0;
  unsigned long long used = 0;
};

struct Process {
  unsigned pid = 0;
  unsigned long long used = 0;
  unsigned gpu_instance = 0;
  unsigned compute_instance = 0;
};

void* library() {
  static void* const loaded = ::dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
  return loaded;
}

template <class... Args>
int call(const char* function, Args... args) {
  const SignalsBlocked blocked_for_nvml_threads;
  auto* pointer = reinterpret_cast<int (*)(Args...)>(::dlsym(library(), function));
  return pointer == nullptr ? function_not_found : pointer(args...);
}

std::string describe(int status) {
  auto* to_text = reinterpret_cast<const char* (*)(int)>(::dlsym(library(), "nvmlErrorString"));
  return fmt::format("{} (NVML error {})", to_text == nullptr ? "unknown error" : to_text(status), status);
}

std::vector<Process> list_processes(Handle handle) {
  std::vector<Process> processes(256);
  for (const char* function :
       {"nvmlDeviceGetComputeRunningProcesses_v3", "nvmlDeviceGetComputeRunningProcesses_v2"}) {
    auto count = static_cast<unsigned>(processes.size());
    int status = call(function, handle, &count, processes.data());
    if (status == insufficient_size) {
      processes.resize(count *= 2);
      status = call(function, handle, &count, processes.data());
    }
    if (status != success) continue;
    processes.resize(count);
    return processes;
  }
  return {};
}

Usage read_usage(Handle handle) {
  Usage usage;
  Memory memory;
  const int status = call("nvmlDeviceGetMemoryInfo", handle, &memory);
  usage.answers = status != gpu_is_lost && status != reset_required && status != unknown_error;
  if (status != success && status != not_supported) return usage;
  if (status == success) usage.used = memory.total - memory.free;
  for (const auto& process : list_processes(handle)) {
    const bool known = process.used != std::numeric_limits<unsigned long long>::max();
    if (known) usage.processes.emplace_back(static_cast<pid_t>(process.pid), process.used);
  }
  return usage;
}

// Keeps the fields that NVML does not report, so a MIG instance keeps its card's architecture.
int read_unit(Handle handle, NvidiaUnit& unit) {
  Device& device = unit.device;
  std::array<char, 96> text{};
  const unsigned size = text.size() - 1;
  if (const int status = call("nvmlDeviceGetUUID", handle, text.data(), size); status != success)
    return status;
  device.id = text.data();
  // A Jetson's UUID lacks the prefix, without which CUDA would read its first digits as an index.
  if (!device.id.starts_with("GPU-") && !device.id.starts_with("MIG-")) device.id.insert(0, "GPU-");
  if (call("nvmlDeviceGetName", handle, text.data(), size) == success) device.name = text.data();
  int major = 0;
  int minor = 0;
  if (call("nvmlDeviceGetCudaComputeCapability", handle, &major, &minor) == success) {
    device.arch = fmt::format("sm_{}{}", major, minor);
  }
  Memory memory;
  const int status = call("nvmlDeviceGetMemoryInfo", handle, &memory);
  if (status == success) device.memory = memory.total;
  unit.shares_host_memory = status == not_supported || (status == success && memory.total == 0);
  unit.gauge = [handle] { return read_usage(handle); };
  return success;
}

void read_compute_mode(Handle handle, NvidiaUnit& card) {
  int mode = default_compute_mode;
  if (call("nvmlDeviceGetComputeMode", handle, &mode) != success) return;
  card.is_exclusive = mode != default_compute_mode;
  if (mode == prohibited_compute_mode) card.fault = "has the compute mode PROHIBITED";
}

// A card in MIG mode runs nothing itself.
std::vector<NvidiaUnit> mig_instances_or_card(Handle handle, NvidiaUnit card) {
  unsigned mode = 0;
  unsigned pending = 0;
  if (call("nvmlDeviceGetMigMode", handle, &mode, &pending) != success || mode == 0) return {card};
  unsigned most = 0;
  call("nvmlDeviceGetMaxMigDeviceCount", handle, &most);
  std::vector<NvidiaUnit> instances;
  for (unsigned index = 0; index < most; ++index) {
    Handle instance = nullptr;
    NvidiaUnit unit = card;
    if (call("nvmlDeviceGetMigDeviceHandleByIndex", handle, index, &instance) != success) continue;
    if (read_unit(instance, unit) != success) continue;
    unit.device.instance = static_cast<int>(index);
    unsigned gpu_instance = 0;
    unsigned compute_instance = 0;
    if (call("nvmlDeviceGetGpuInstanceId", instance, &gpu_instance) == success &&
        call("nvmlDeviceGetComputeInstanceId", instance, &compute_instance) == success) {
      unit.old_mig_id = fmt::format("MIG-{}/{}/{}", card.card_id, gpu_instance, compute_instance);
    }
    instances.push_back(std::move(unit));
  }
  card.fault = "is in MIG mode, and has no instance";
  return instances.empty() ? std::vector{card} : instances;
}

}  // namespace

bool nvml_is_installed() { return library() != nullptr; }

std::vector<NvidiaUnit> list_nvidia_units() {
  unsigned count = 0;
  int status = call("nvmlInit_v2");
  if (status == success) status = call("nvmlDeviceGetCount_v2", &count);
  if (status != success)
    throw SetupError("the NVIDIA driver is installed but does not work: " + describe(status));

  std::vector<NvidiaUnit> units;
  for (unsigned index = 0; index < count; ++index) {
    NvidiaUnit card;
    card.device.vendor = "nvidia";
    card.device.index = static_cast<int>(index);
    Handle handle = nullptr;
    status = call("nvmlDeviceGetHandleByIndex_v2", index, &handle);
    if (status == success) status = read_unit(handle, card);
    card.card_id = card.device.id;
    card.is_denied = status == no_permission;
    if (status == success) {
      read_compute_mode(handle, card);
    } else {
      card.fault = card.is_denied ? "is denied to this process" : "does not answer: " + describe(status);
    }
    for (auto& unit : status == success ? mig_instances_or_card(handle, card) : std::vector{card})
      units.push_back(std::move(unit));
  }
  return units;
}

std::string nvidia_driver_version() {
  std::array<char, 96> text{};
  if (call("nvmlSystemGetDriverVersion", text.data(), unsigned{text.size() - 1}) != success) return "";
  int cuda = 0;
  if (call("nvmlSystemGetCudaDriverVersion", &cuda) != success) return text.data();
  return fmt::format("{}, for CUDA {}.{}", text.data(), cuda / 1000, cuda % 1000 / 10);
}

}  // namespace testbay
