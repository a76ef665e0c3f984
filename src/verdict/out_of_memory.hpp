// Recognises a failure that comes from a lack of GPU memory.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "model/log_format.hpp"
#include "model/result.hpp"
#include "os/files.hpp"
#include "text/strings.hpp"

namespace testbay {

// The words of torch, CuPy, JAX, CUDA, HIP and their libraries. Only the first line counts, and the lines
// that quote an error, since a traceback also quotes source code that may merely mention one.
inline bool is_out_of_memory(std::string_view message) {
  constexpr auto signs =
      std::to_array<std::string_view>({"out of memory", "outofmemory", "out_of_memory",
                                       "errormemoryallocation", "resource_exhausted", "status_alloc_failed"});
  const bool from_python = is_python_traceback(message);
  const auto lines = split(message, '\n');
  return std::ranges::any_of(lines, [&](std::string_view line) {
    if (from_python && line.data() != message.data() && !line.starts_with("E ")) return false;
    const auto text = lower(line);
    return std::ranges::any_of(signs, [&](std::string_view sign) { return contains(text, sign); });
  });
}

// A tool reports the failed allocation as a finding. A program's words for it can be in its output alone.
inline bool ran_out_of_memory(const Attempt& attempt, const std::filesystem::path& run_folder) {
  if (!fails_run(attempt.outcome) || attempt.outcome == Outcome::timeout || attempt.devices.empty())
    return false;
  if (!attempt.findings.empty()) {
    return attempt.findings[0].kind == finding_kind::api_error &&
           is_out_of_memory(attempt.findings[0].message);
  }
  if (is_out_of_memory(attempt.message)) return true;
  const auto log = attempt.log.empty() ? "" : read_tail(run_folder / attempt.log, 8000);
  const auto output = split(cut(log, log_remarks_marker).first, '\n');
  return std::ranges::any_of(output, is_out_of_memory);
}

}  // namespace testbay
