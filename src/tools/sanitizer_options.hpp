// The options of one installed compute-sanitizer. They differ by release, and it refuses any that it lacks.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace testbay {

class SanitizerOptions {
 public:
  // From what it prints for --help.
  explicit SanitizerOptions(std::string_view help);

  // The argument may have a value, as in "--padding=32".
  bool offers(std::string_view arg) const;
  // Before CUDA 12.3 every switch needs "=yes", and without it takes the next argument for its value.
  std::vector<std::string> with_switch_values(std::vector<std::string> args) const;

 private:
  std::map<std::string, bool, std::less<>> wants_yes_or_no_;  // by option
};

}  // namespace testbay
