// In a traced run, follows which allocations still hold poison, to say where unwritten memory was used.
//
// A read leaves no trace, so it looks for the two things that follow from one: a kernel makes NaNs while an
// argument of it is unwritten, or poison is copied to the host. Neither is a fault by itself.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/regions.hpp"

namespace testbay::guard {

class FreshMemory {
 public:
  struct Argument {
    Gpu* gpu;
    const Cell* cell;
  };

  // These two return a suspect once in a process's life.
  std::optional<Finding> after_launch(const std::string& kernel, const std::vector<Argument>& arguments);
  std::optional<Finding> before_copy_to_host(const Argument& source, Address start, std::uint64_t bytes);
  void before_copy_into(const Allocation& allocation, std::uint64_t bytes);
  void forget(const Allocation& allocation) { known_.erase(allocation.serial); }

 private:
  struct Known {
    std::uint64_t unwritten = 0;
    std::string writer = {};  // the latest kernel that has written some of it
    unsigned looks = 0;
  };

  Known& known_of(const Allocation& allocation);
  Finding suspect(const Allocation& allocation, std::uint64_t unwritten, const std::string& reader);

  std::map<std::uint64_t, Known> known_;  // by serial
  bool has_suspect_ = false;
};

}  // namespace testbay::guard
