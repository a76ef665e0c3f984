// What compiled code tells of a kernel.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace testbay::guard {

struct KernelParameter {
  std::size_t offset = 0;  // in the buffer that holds all of a kernel's arguments
  std::size_t size = 0;
  std::string mask = {};   // 0xFF for each byte that the kernel can read; empty if it may read any
  bool is_struct = false;  // asked only of a vendor's kernel

  bool operator==(const KernelParameter&) const = default;
};

struct KernelCode {
  std::uint64_t digest = 0;
  bool may_launch_others = false;
  // Of these, NVIDIA's code tells only the sizes and masks of structs. Its driver tells the rest.
  bool has_shared_memory = false;
  std::vector<KernelParameter> parameters = {};
};

// By mangled name.
using KernelCodes = std::map<std::string, KernelCode, std::less<>>;

}  // namespace testbay::guard
