// Learns the address of the access that has killed a context, which CUDA's API does not tell.
//
// NVIDIA's kernel module can record a process's fatal page faults in a queue, for profilers. The interface is
// in its published source (uvm_ioctl.h and uvm_types.h), and is not promised to stay. So any refusal only
// means that a finding has no address.
#pragma once

#include <optional>

#include "core/faults.hpp"

namespace testbay::guard::cuda {

class FaultQueue {
 public:
  // Call once the driver has started.
  void open();
  std::optional<PageFault> first() const;

 private:
  struct Shared;
  const Shared* shared_ = nullptr;
};

}  // namespace testbay::guard::cuda
