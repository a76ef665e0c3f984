// What the driver can tell of a kernel: its name, and where its parameters are. It tells from CUDA 12.4 on.
#pragma once

#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "cuda/api.hpp"

namespace testbay::guard::cuda {

// As a launch gives them. `function` can be a CUfunction or a CUkernel.
struct KernelCall {
  Handle function = nullptr;  // null for a graph
  void** parameters = nullptr;
  void** extra = nullptr;
};

class Kernels {
 public:
  // The arguments that have a pointer's size. `inside_structs` adds every such part of a larger one, although
  // its padding often holds a stale pointer.
  std::vector<Address> pointers_in(const KernelCall& launch, bool inside_structs);
  // Mangled. Empty if the driver does not tell.
  static std::string name_of(Handle function);
  // Call when a module is unloaded, since another kernel can then get the same handle.
  void forget_all();

 private:
  struct Parameter {
    std::size_t offset = 0;
    std::size_t size = 0;
  };

  static std::vector<Parameter> parameters_of(Handle function);

  std::mutex mutex_;
  std::unordered_map<Handle, std::vector<Parameter>> known_;
};

}  // namespace testbay::guard::cuda
