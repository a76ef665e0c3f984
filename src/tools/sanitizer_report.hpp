// Parses one of compute-sanitizer's reports into a finding.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/finding.hpp"

namespace testbay {

struct SanitizerReport {
  Finding finding;
  bool kills_context = false;           // every later CUDA call in the process may fail because of it
  bool reads_unwritten_memory = false;  // global memory, by a kernel or a copy
  std::string api_error;                // empty for one that the driver has only logged
  std::string api_call;
  std::uint64_t address = 0;  // in the allocation that it is about, if any
};

// The lines have no prefix or indent; the first is the heading.
// A report that is not understood is still a finding, so that a new kind of fault never passes.
SanitizerReport parse_sanitizer_report(const std::vector<std::string>& lines);

// The tool does not say which device assertion failed, but the driver prints that to standard error.
void locate_device_assert(Finding& finding, std::string_view output);

}  // namespace testbay
