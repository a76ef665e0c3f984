#include "tools/rocm_reports.hpp"

#include <fmt/format.h>

#include "code/signature.hpp"
#include "text/strings.hpp"
#include "tools/frames.hpp"

namespace testbay {
namespace {

// Names and values, as in "[GPU index: 0, faulting addr: 0x7f00, kernel: add]". The kernel comes last.
std::string_view kernel_in(std::string_view line) {
  return cut_last(cut(line, ", kernel: ").second, "]").first;
}

Finding memory_fault(std::string_view address, std::string_view reason) {
  const std::string_view page = address.substr(0, address.find_first_of(".,( ", 1));
  return {"invalid-access", fmt::format("invalid access near address {}{}{}", page,
                                        reason.empty() ? "" : ": ", lower(cut(reason, ".").first))};
}

}  // namespace

// The mask has the bit for a kernel's name in ROCm 6, and the one in ROCm 7.
void trace_rocm_launches(Environment& environment) {
  environment["AMD_SERIALIZE_KERNEL"] = "3";
  environment["AMD_LOG_LEVEL"] = "3";
  environment["AMD_LOG_MASK"] = std::to_string(0x80 + 0x200000);
  environment.erase("AMD_LOG_LEVEL_FILE");
}

void RocmReader::read_line(std::string_view line) {
  if (const auto name = is_traced_ ? cut(line, "ShaderName : ").second : ""; !name.empty()) {
    kernel_ = trim(name);
  } else if (const auto [where, assertion] = cut(line, ": Device-side assertion `"); !assertion.empty()) {
    const auto [place, function] = cut(where, ": ");
    const Frame frame = frame_at(function, place);
    if (frame.line == 0) return;
    has_fault_ = true;
    found({std::string(finding_kind::device_assert),
           fmt::format("device assertion failed: {}", cut_last(assertion, "' failed").first),
           short_function_name(function),
           frame.file,
           frame.line,
           1,
           "",
           "",
           {frame}});
  } else if (contains(line, "Memory access fault by GPU node-")) {
    found_fault(memory_fault(cut(line, " on address ").second, cut(line, "Reason: ").second), line);
  } else if (contains(line, "Memory Fault Error [")) {
    found_fault(memory_fault(cut(line, "faulting addr: ").second, ""), line);
  } else if (const auto error = cut(line, " aborting with error : HSA_STATUS_ERROR").second; !error.empty()) {
    const bool is_access = starts_with_any(error, {"_MEMORY_APERTURE_VIOLATION", "_MEMORY_FAULT"});
    found_fault(
        {is_access ? "invalid-access" : "device-fault",
         fmt::format("the GPU's queue was aborted with HSA_STATUS_ERROR{}", cut(error, " code: ").first)},
        line);
  }
}

void RocmReader::found_fault(Finding finding, std::string_view line) {
  if (std::exchange(has_fault_, true)) return;
  finding.kernel =
      short_function_name(guard::demangled(kernel_in(line).empty() ? kernel_ : std::string(kernel_in(line))));
  finding.lacks_places = finding.kernel.empty() && !is_traced_;
  if (!finding.kernel.empty()) finding.device_stack = {{finding.kernel, ""}};
  found(std::move(finding));
}

}  // namespace testbay
