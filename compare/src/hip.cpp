// Copies from an AMD GPU.
#include <dlfcn.h>

#include <stdexcept>

#include "drivers.hpp"

namespace testbay::compare {
namespace {

// The copy that the process has already, since a tensor's address means nothing to another.
void* hip_library() {
  for (const char* name : {"libamdhip64.so", "libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"}) {
    if (void* library = ::dlopen(name, RTLD_NOW | RTLD_NOLOAD)) return library;
  }
  throw std::runtime_error(
      "a tensor is said to be in HIP's memory, but this process has not loaded libamdhip64.so");
}

}  // namespace

void copy_from_hip(const Side& side, std::int64_t first_byte, std::size_t bytes, void* into) {
  constexpr int device_to_host = 2;
  static void* const library = hip_library();
  auto* wait = reinterpret_cast<int (*)(void*)>(::dlsym(library, "hipStreamSynchronize"));
  auto* copy = reinterpret_cast<int (*)(void*, const void*, std::size_t, int)>(::dlsym(library, "hipMemcpy"));
  if (wait == nullptr || copy == nullptr) throw std::runtime_error("libamdhip64.so lacks hipMemcpy");
  int status = wait(side.stream);
  if (status == 0)
    status = copy(into, static_cast<const char*>(side.data) + first_byte, bytes, device_to_host);
  if (status != 0)
    throw std::runtime_error("cannot copy a tensor from the GPU: HIP error " + std::to_string(status));
}

}  // namespace testbay::compare
