#include "cuda/lookups.hpp"

#include <dlfcn.h>
#include <link.h>

#include <atomic>
#include <cstring>

#include "cuda/driver.hpp"
#include "cuda/process.hpp"

namespace testbay::guard::cuda {
namespace {

using Lookup = void* (*)(void*, const char*) noexcept;

// A sanitizer's runtime calls `dlsym` before any constructor has run, so these need none.
std::atomic<Lookup> libc_lookup;
std::atomic<Lookup> next_lookup;

Lookup libc_dlsym() {
  for (const char* version : {"GLIBC_2.34", "GLIBC_2.17", "GLIBC_2.2.5"}) {
    if (libc_lookup == nullptr) libc_lookup = reinterpret_cast<Lookup>(dlvsym(RTLD_NEXT, "dlsym", version));
  }
  return libc_lookup;
}

// That of another preloaded library, if it has one.
Lookup next_dlsym() {
  if (next_lookup == nullptr) next_lookup = reinterpret_cast<Lookup>(libc_dlsym()(RTLD_NEXT, "dlsym"));
  return next_lookup;
}

Dl_info place_of(const void* address) {
  Dl_info place{};
  return dladdr(address, &place) == 0 ? Dl_info{} : place;
}

// XLA checks that its buffers are aligned as the driver would align them.
bool has_xla() {
  const auto is_xla = [](dl_phdr_info* library, std::size_t, void*) {
    return static_cast<int>(std::strstr(library->dlpi_name, "xla_cuda") != nullptr ||
                            std::strstr(library->dlpi_name, "libtensorflow") != nullptr);
  };
  return dl_iterate_phdr(is_xla, nullptr) != 0;
}

[[gnu::noinline]] void* look_up_in(void* library, const char* name, const void* caller) {
  void* found = next_dlsym()(library, name);
  return found == nullptr ? nullptr : hook_for(found, caller);
}

}  // namespace

void* original(const char* name) {
  void* found = libc_dlsym()(RTLD_NEXT, name);
  if (void* driver = found == nullptr ? dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD) : nullptr)
    found = libc_dlsym()(driver, name);
  dlerror();
  return found;
}

void* hook_for(void* function, const void* caller) {
  static void* const self = dlopen(place_of(&libc_lookup).dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  const Dl_info place = place_of(function);
  if (place.dli_saddr != function || std::strstr(place.dli_fname, "libcuda.so") == nullptr) return function;
  void* hook = libc_dlsym()(self, place.dli_sname);
  dlerror();
  // Our hook would call another library's, so that one has to get the driver's.
  if (hook == nullptr || place_of(original(place.dli_sname)).dli_fbase == place_of(caller).dli_fbase)
    return function;
  if (std::strcmp(place.dli_sname, "cuMemAlloc_v2") == 0) process().note_lookup(has_xla());
  return hook;
}

}  // namespace testbay::guard::cuda

// What `RTLD_NEXT` and `RTLD_DEFAULT` find depends on who calls. So the last call has to be compiled as a
// jump, which is why this library is always optimised.
extern "C" [[gnu::visibility("default")]] void* dlsym(void* library, const char* name) noexcept {
  using namespace testbay::guard::cuda;
  const bool may_be_drivers = name[0] == 'c' && name[1] == 'u' && name[2] >= 'A' && name[2] <= 'Z';
  if (may_be_drivers && library != RTLD_NEXT && library != RTLD_DEFAULT)
    return look_up_in(library, name, __builtin_return_address(0));
  return next_dlsym()(library, name);
}
