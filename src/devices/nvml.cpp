#include "devices/nvml.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <array>

#include "model/error.hpp"

namespace testbay {
namespace {

constexpr int success = 0;
constexpr int function_not_found = 13;

struct Memory {
  unsigned long long total = 0;
  unsigned long long free = 0;
  unsigned long long used = 0;
};

}  // namespace

template <class... Args>
int Nvml::call(const char* function, Args... args) const {
  auto* pointer = reinterpret_cast<int (*)(Args...)>(::dlsym(library_, function));
  return pointer == nullptr ? function_not_found : pointer(args...);
}

std::unique_ptr<Nvml> Nvml::open() {
  void* library = ::dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
  return library == nullptr ? nullptr : std::make_unique<Nvml>(library);
}

Nvml::Nvml(void* library) : library_(library) {
  if (const int status = call("nvmlInit_v2"); status != success) {
    throw SetupError("the NVIDIA driver is installed but does not work: " + describe(status));
  }
}

Nvml::~Nvml() { call("nvmlShutdown"); }

std::string Nvml::describe(int status) const {
  auto* to_text = reinterpret_cast<const char* (*)(int)>(::dlsym(library_, "nvmlErrorString"));
  return fmt::format("{} (NVML error {})", to_text == nullptr ? "unknown error" : to_text(status), status);
}

int Nvml::read_device(void* handle, Device& device) const {
  std::array<char, 96> text{};
  const unsigned size = text.size() - 1;
  if (const int status = call("nvmlDeviceGetUUID", handle, text.data(), size); status != success)
    return status;
  device.id = text.data();
  if (call("nvmlDeviceGetName", handle, text.data(), size) == success) device.name = text.data();
  int major = 0;
  int minor = 0;
  if (call("nvmlDeviceGetCudaComputeCapability", handle, &major, &minor) == success) {
    device.arch = fmt::format("sm_{}{}", major, minor);
  }
  Memory memory;  // a card that shares the host's memory reports none
  if (call("nvmlDeviceGetMemoryInfo", handle, &memory) == success) device.memory = memory.total;
  return success;
}

std::vector<NvidiaCard> Nvml::cards() const {
  unsigned count = 0;
  if (const int status = call("nvmlDeviceGetCount_v2", &count); status != success) {
    throw SetupError("the NVIDIA driver cannot count its GPUs: " + describe(status));
  }
  std::vector<NvidiaCard> cards(count);
  for (unsigned index = 0; index < count; ++index) {
    Device& device = cards[index].device;
    device.vendor = "nvidia";
    device.index = static_cast<int>(index);
    void* handle = nullptr;
    int status = call("nvmlDeviceGetHandleByIndex_v2", index, &handle);
    if (status == success) status = read_device(handle, device);
    if (status != success) cards[index].fault = describe(status);
  }
  return cards;
}

}  // namespace testbay
