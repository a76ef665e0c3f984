// Finds which bytes of its struct arguments a kernel can read. The others are padding, empty functors and
// pointers for the host, which hold other values in each run.
//
// It relies on NVIDIA's compiler calling a parameter KERNEL_param_N. Any use but a plain load counts as
// reading all of it.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "code/kernel_code.hpp"

namespace testbay::guard {

class PtxParameters {
 public:
  // Its lines can end in NUL, as they do in a cubin.
  void read(std::string_view ptx);
  // With only the sizes and masks of its structs. Empty if nothing is known.
  std::vector<KernelParameter> of(std::string_view kernel) const;

 private:
  struct Function {
    std::vector<KernelParameter> parameters;
    bool is_understood = true;
  };
  // A parameter's name in a statement.
  struct Mention {
    Function& function;
    std::size_t number;
    std::string_view before, after;
  };
  // The compiler widens a small load into one of a vector, whose other lanes then take padding.
  struct Lane {
    Function& function;
    std::size_t number, offset, width;
    std::string_view target;  // a register

    void mark() const;
  };

  static bool declare(Mention mention);
  bool use(Mention mention);
  // Marks the lanes whose registers have a second use in this text, which holds their whole function.
  void mark_used_lanes(std::string_view text);

  std::map<std::string, Function, std::less<>> functions_;
  std::vector<Lane> lanes_;  // of the function that is being read
};

}  // namespace testbay::guard
