#include "report/checkout.hpp"

#include "os/files.hpp"
#include "text/strings.hpp"
#include "tools/frames.hpp"

namespace testbay {
namespace {

// Python's `File "a.py", line 3, in f`, or the `a.cpp:3: ...` of pytest, GoogleTest and Catch2.
Frame frame_named_by(std::string_view line) {
  if (auto rest = trim(line); consume(rest, "File \"")) {
    const auto [file, after] = cut(rest, "\", line ");
    return {"", std::string(file), to_number<int>(cut(after, ",").first).value_or(0)};
  }
  auto place = cut(line, ": ").first;
  if (place.ends_with(':')) place.remove_suffix(1);
  return frame_at("", place);
}

}  // namespace

Checkout::Checkout(const Record& record, const Environment& environment)
    : project_(record.start().folder), root_(project_), files_(project_) {
  const auto variable = lookup(environment, "GITHUB_WORKSPACE").value_or("");
  std::error_code error;
  const auto workspace = fs::canonical(variable, error);
  if (error) return;
  if (!display_path(project_, workspace).starts_with('/')) root_ = workspace;
  if (root_ == workspace || !fs::exists(project_, error)) files_ = workspace;
}

std::string Checkout::path_of(const std::string& file) const { return display_path(project_ / file, root_); }

std::optional<SourceLine> Checkout::if_inside(const Frame& frame) const {
  if (frame.file.empty() || !is_users_code(frame)) return std::nullopt;
  auto path = path_of(frame.file);
  return path.starts_with('/') ? std::nullopt : std::optional(SourceLine{std::move(path), frame.line});
}

bool Checkout::has_file(const std::string& path) const {
  std::error_code ignored;
  return !path.starts_with('/') && fs::is_regular_file(files_ / path, ignored);
}

std::string Checkout::text_of(const std::string& path) const {
  return has_file(path) ? read_file(files_ / path).value_or("") : "";
}

// The file must exist, because other text such as host:port looks like file:line. It is looked for in the
// test program's folder and those above, because a compiler can name it relative to the build folder.
std::optional<SourceLine> Checkout::existing_line(const Frame& frame, const fs::path& program) const {
  if (frame.line <= 0) return std::nullopt;
  for (auto folder = program.parent_path();; folder = folder.parent_path()) {
    if (auto line = if_inside({"", folder / frame.file, frame.line}); line && has_file(line->file))
      return line;
    if (folder == folder.parent_path()) return std::nullopt;
  }
}

std::optional<SourceLine> Checkout::line_of(const Finding& finding) const {
  if (auto own = if_inside({"", finding.file, finding.line})) return own;
  for (const auto* stack : {&finding.device_stack, &finding.host_stack}) {
    for (const Frame& frame : *stack) {
      if (auto caller = if_inside(frame); caller && has_file(caller->file)) return caller;
    }
  }
  return std::nullopt;
}

std::optional<SourceLine> Checkout::line_of(const Result& failure) const {
  const std::string test_file(cut(failure.id, "::").first);
  const bool is_python = test_file.ends_with(".py");
  std::optional<SourceLine> found;
  for (const auto line : split(failure.message, '\n')) {
    auto named = existing_line(frame_named_by(line), is_python ? "" : test_file);
    if (!named) continue;
    found = std::move(named);
    // A traceback ends at the fault, and a list of failed checks starts with it.
    if (!is_python) break;
  }
  if (!found && is_python && has_file(path_of(test_file))) found = {path_of(test_file), 0};
  return found;
}

}  // namespace testbay
