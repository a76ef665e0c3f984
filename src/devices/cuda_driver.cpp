#include "devices/cuda_driver.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include "model/error.hpp"

namespace testbay {

CudaDriver::CudaDriver() : library_(::dlopen("libcuda.so.1", RTLD_NOW)) {
  if (library_ == nullptr) throw SetupError(std::string("cannot load the driver: ") + ::dlerror());
}

void* CudaDriver::find(const char* function) const {
  void* address = ::dlsym(library_, function);
  if (address == nullptr) throw SetupError(std::string("libcuda.so.1 has no ") + function);
  return address;
}

void CudaDriver::check(const char* function, int status) const {
  if (status == 0) return;
  const char* name = nullptr;
  attempt("cuGetErrorName", status, &name);
  throw SetupError(fmt::format("{} gave {} (CUDA error {})", function, name ? name : "an error", status));
}

}  // namespace testbay
