#include "tools/source.hpp"

#include "os/files.hpp"
#include "text/printable.hpp"
#include "text/strings.hpp"
#include "tools/frames.hpp"

namespace testbay {

std::string quote_source(std::string_view line) { return fit(printable(cut(line, "\r").first), 300); }

void attach_source(Finding& finding, const fs::path& base) {
  const auto shorten = [&](std::string& file) {
    if (file.starts_with('/')) file = display_path(file, base);
  };
  // A library's own sources are named as they were where it was built, and are not the user's.
  for (auto& frame : finding.host_stack) {
    std::error_code ignored;
    if (is_installed_package(frame.library) && frame.line > 0 && !fs::exists(base / frame.file, ignored))
      frame = {frame.function, frame.library, 0, frame.library};
  }
  for (auto* stack : {&finding.device_stack, &finding.host_stack, &finding.allocation.made_at,
                      &finding.allocation.freed_at}) {
    if (stack != &finding.device_stack) *stack = users_frames(std::move(*stack));
    for (auto& frame : *stack) shorten(frame.file);
  }
  shorten(finding.file);

  constexpr std::uintmax_t largest_file = 16U << 20U;
  std::error_code error;
  const auto size = fs::file_size(base / finding.file, error);
  if (finding.line <= 0 || error || size > largest_file) return;
  const auto content = read_file(base / finding.file).value_or("");
  const auto lines = split(content, '\n');
  const auto index = static_cast<std::size_t>(finding.line) - 1;
  if (index < lines.size()) finding.source = quote_source(lines[index]);
}

}  // namespace testbay
