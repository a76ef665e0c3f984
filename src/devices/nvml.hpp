// NVIDIA's management library, opened at run time. It does not start CUDA.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "model/device.hpp"

namespace testbay {

struct NvidiaCard {
  Device device;
  std::string fault;  // why it cannot be used, if it does not answer
};

class Nvml {
 public:
  // Null if the library is not installed. Throws a SetupError if it is, but cannot reach the driver.
  static std::unique_ptr<Nvml> open();

  explicit Nvml(void* library);
  Nvml(const Nvml&) = delete;
  Nvml& operator=(const Nvml&) = delete;
  ~Nvml();

  // In the order of the PCI bus.
  std::vector<NvidiaCard> cards() const;

 private:
  template <class... Args>
  int call(const char* function, Args... args) const;
  std::string describe(int status) const;
  int read_device(void* handle, Device& device) const;

  void* library_;
};

}  // namespace testbay
