// A device that tests can be given.
#pragma once

#include <cstdint>
#include <string>

namespace testbay {

struct Device {
  std::string id;
  std::string vendor;
  std::string arch;
  std::string name;
  std::uint64_t memory = 0;  // bytes
  int index = 0;             // as the vendor's own tools number it
};

}  // namespace testbay
