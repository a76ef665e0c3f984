#include "tools/sanitizer_report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "text/strings.hpp"
#include "tools/frames.hpp"
#include "tools/pools.hpp"

namespace testbay {
namespace {

// The first entry whose text is in the heading decides.
constexpr auto kinds = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"Internal Sanitizer Error", finding_kind::tool_error},
    {"might go undetected", finding_kind::tool_error},
    {"might be incorrect", finding_kind::tool_error},
    {"Program hit ", finding_kind::api_error},
    {"CUDA API ", finding_kind::api_error},
    {"Race reported", finding_kind::race},
    {"hazard detected", finding_kind::race},
    {"Potential invalid __shared__", finding_kind::race},  // with a block of the cluster that is not running
    {"Barrier error", "barrier"},
    {"Deadlock detected", "deadlock"},
    {"Uninitialized ", "uninitialized-read"},
    {"Host API memory access error", "invalid-copy"},
    {"Warp assert", finding_kind::device_assert},
    {"Leaked ", finding_kind::leak},
    {" memory in allocation", finding_kind::leak},  // unused
    {"Malloc/Free", "device-heap"},
    {"Use-after-free", "stream-order"},
    {"Use-before-alloc", "stream-order"},
    {"Free-before-alloc", "stream-order"},
});

constexpr std::string_view blind_spot_hint =
    "initcheck has a blind spot: it misses what another process writes, and stores through a tensor map "
    "(TMA), which cuBLAS and cuDNN use on Hopper and later. If the memory was written that way, suppress "
    "this finding";

// The errors that stay with a context, and "unknown", which some faults cause.
constexpr std::array sticky_errors = {700, 702, 710, 714, 715, 716, 717, 718, 719, 999};

// Before CUDA 12.3 a frame is "fill.cu:10:fill(int *, int)", or the function alone.
Frame parse_place_and_function(std::string_view text) {
  const auto [file, rest] = cut(text, ":");
  const auto [line, function] = cut(rest, ":");
  const auto number = to_number<int>(line);
  return number ? Frame{std::string(function), std::string(file), *number} : frame_at(text, "");
}

// "fill(int *, int)+0x80 in fill.cu:10", where the offset and the place can each be missing. In the older
// form, "0x80 in FRAME" or "FRAME [0x80]".
Frame parse_device_frame(std::string_view text) {
  if (text.starts_with("0x")) return parse_place_and_function(cut(text, " in ").second);
  if (text.ends_with(']') && contains(text, " [0x"))
    return parse_place_and_function(cut_last(text, " [0x").first);
  // The compiler's copy of a function for one kernel.
  if (text.starts_with("[clone ") && contains(text, ")] ")) text = cut(text, ")] ").second;
  const auto [function, rest] = cut_last(text, "+0x");
  if (rest.empty()) return frame_at(cut(text, " in ").first, cut(text, " in ").second);
  return frame_at(function, cut(rest, " in ").second);
}

// "main [0x9f4d] in program", "main in a.cu:8 [0x9f4d] in program", "run in test.py:8" or "FRAME [0x9f4d]".
Frame parse_host_frame(std::string_view text) {
  const auto [named, rest] = cut(text, " [0x");
  Frame frame = parse_place_and_function(trim(named));
  if (const auto [function, place] = cut(named, " in ");
      !place.empty() && contains(place, ":") && to_number<int>(cut_last(place, ":").second))
    frame = frame_at(trim(function), place);
  frame.library = cut(rest, "] in ").second;
  if (frame.line == 0) frame.file = frame.library;
  return frame;
}

// "Write access at f()+0xa0 in a.cu:15 [512 hazards]" or "Write Thread (95,0,0) at f()+0xa0 in a.cu:15".
struct RaceAccess {
  std::string direction;
  Frame frame;
  std::uint64_t hazards = 0;
};

RaceAccess parse_race_access(std::string_view text) {
  std::uint64_t hazards = 0;
  if (text.ends_with(']')) {
    hazards = leading_count(cut_last(text, " [").second);
    text = cut_last(text, " [").first;
  }
  return {lower(cut(text, " ").first), parse_device_frame(cut(text, " at ").second), hazards};
}

struct Details {
  std::vector<RaceAccess> accesses;
  std::vector<std::string> remarks;
};

Details read_details(const std::vector<std::string>& lines, Finding& finding) {
  Details details;
  if (const auto first = cut(lines[0], "reported between ").second; !first.empty()) {
    details.accesses.push_back(parse_race_access(first));
  }
  if (contains(lines[0], "Deadlock detected") && contains(lines[0], " at "))
    finding.device_stack.push_back(parse_device_frame(cut_last(lines[0], " at ").second));
  for (std::size_t i = 1; i < lines.size(); ++i) {
    std::string_view line = lines[i];
    // A second one is that of the allocation.
    if (line.starts_with("Saved host backtrace") && !finding.host_stack.empty()) break;
    if (consume(line, "at ") || consume(line, "Device Frame:")) {
      finding.device_stack.push_back(parse_device_frame(trim(line)));
    } else if (consume(line, "Host Frame:")) {
      finding.host_stack.push_back(parse_host_frame(line));
    } else if (!finding.host_stack.empty() && consume(line, "in ")) {  // a whole path gets its own line
      if (finding.host_stack.back().line == 0) finding.host_stack.back().file = line;
      finding.host_stack.back().library = line;
    } else if (finding.kind == finding_kind::race && contains(line, " at ") && !line.starts_with("Saved ")) {
      consume(line, "and ");
      details.accesses.push_back(parse_race_access(line));
    } else if (!line.starts_with("by thread") && !line.starts_with("Saved host backtrace")) {
      details.remarks.emplace_back(line);
    }
  }
  return details;
}

// From "and is 1 bytes after the nearest allocation at 0x7f00 of size 400 bytes".
std::string describe_address(const std::vector<std::string>& remarks) {
  for (std::string_view remark : remarks) {
    if (!consume(remark, "and is ") || !contains(remark, "nearest allocation")) continue;
    const auto allocation =
        fmt::format("a {}-byte allocation", leading_count(cut(remark, "of size ").second));
    const auto distance = leading_count(remark);
    if (remark.starts_with("inside")) return ", in " + allocation;
    if (contains(remark, " before "))
      return fmt::format(", {} before {}", plural(distance, "byte"), allocation);
    // The tool counts from the last valid byte.
    if (distance <= 1) return ", just past " + allocation;
    return fmt::format(", {} past {}", plural(distance - 1, "byte"), allocation);
  }
  return "";
}

// That of the nearest allocation, or else of an uninitialised read.
std::uint64_t address_in(const std::vector<std::string>& remarks) {
  std::uint64_t address = 0;
  for (std::string_view remark : remarks) {
    if (!consume(remark, "Address 0x") || contains(remark, " "))
      remark = cut(remark, "nearest allocation at 0x").second;
    std::from_chars(remark.data(), remark.data() + remark.size(), address, 16);
  }
  return address;
}

// "Invalid __global__ write of size 4 bytes" or "Uninitialized __global__ memory read of size 4 bytes".
void describe_access(std::string_view heading, const Details& details, Finding& finding) {
  const auto [what, size] = cut(heading, " of size ");
  const auto direction = cut_last(what, " ").second;
  const auto space = cut(cut(what, "__").second, "__").first;
  const auto misaligned = [](const std::string& remark) { return contains(remark, "is misaligned"); };
  std::string adjective = lower(cut(what, " ").first);
  if (std::ranges::any_of(details.remarks, misaligned)) adjective = "misaligned";
  finding.kind = fmt::format("{}-{}", adjective, direction);
  finding.message = fmt::format("{} {} of {}{}{}", adjective, direction, plural(leading_count(size), "byte"),
                                space.empty() || space == "global" ? "" : fmt::format(" in {} memory", space),
                                describe_address(details.remarks));
}

void describe_race(std::string_view heading, const Details& details, Finding& finding) {
  if (details.accesses.empty()) return;
  std::vector<std::string> sides;
  std::uint64_t hazards = 0;
  for (const auto& [direction, frame, count] : details.accesses) {
    const auto file = base_name(frame.file);
    auto side = frame.line > 0 ? fmt::format("a {} at {}:{}", direction, file, frame.line) : "a " + direction;
    // Repeats are dropped, since a line can be several instructions. The first access may race with itself.
    if (sides.empty() || std::count(sides.begin() + 1, sides.end(), side) == 0)
      sides.push_back(std::move(side));
    hazards += count;
  }
  finding.message = fmt::format("{}race in shared memory between {}",
                                heading.starts_with("Warn") ? "possible " : "", join(sides, " and "));
  finding.count = std::max<std::uint64_t>(hazards, 1);
  finding.device_stack.insert(finding.device_stack.begin(), details.accesses.front().frame);
}

// "Program hit cudaErrorX (error 101) due to "text" on CUDA API call to cudaSetDevice.", where the text can
// be missing. Any other heading is what the driver has logged.
void describe_api_error(std::string_view heading, SanitizerReport& report) {
  if (!consume(heading, "Program hit ")) {
    report.kills_context = contains(heading, "Sticky error");
    return;
  }
  report.api_error = cut(cut(heading, " on CUDA API call").first, " (error ").first;
  report.api_call = cut(cut(heading, "call to ").second, ".").first;
  const auto code = static_cast<int>(leading_count(cut(heading, "error ").second));
  report.kills_context = std::ranges::count(sticky_errors, code) > 0;
  const auto text = cut(cut(heading, "\"").second, "\"").first;
  report.finding.message =
      fmt::format("{} failed with {}{}{}", report.api_call.empty() ? "a call" : report.api_call,
                  report.api_error, text.empty() ? "" : ": ", text);
}

// The user cannot compile a library's kernel with -lineinfo, so that hint is not given for one.
bool is_library_kernel(const Finding& finding) {
  const Frame* caller = caller_of(finding);
  return starts_with_any(finding.kernel, {"at::", "at_cuda_detail::", "c10::", "cublas", "nvjet", "cudnn",
                                          "cusparse", "cufft", "nccl"}) ||
         (caller != nullptr && is_installed_package(caller->library));
}

void locate(Finding& finding) {
  const auto& stack = finding.device_stack;
  if (stack.empty() || stack.back().function == "__assertfail") return;
  finding.kernel = short_function_name(stack.back().function);
  if (const Frame* frame = frame_at_fault(stack)) {
    finding.file = frame->file;
    finding.line = frame->line;
  } else if (!is_library_kernel(finding)) {
    finding.hint = "compile the kernel with -lineinfo to see the file and line";
  }
}

}  // namespace

SanitizerReport parse_sanitizer_report(const std::vector<std::string>& lines) {
  const std::string& heading = lines.at(0);
  SanitizerReport report;
  Finding& finding = report.finding;
  const auto* known =
      std::ranges::find_if(kinds, [&](const auto& kind) { return contains(heading, kind.first); });
  if (known != kinds.end()) finding.kind = known->second;
  finding.message = heading;
  const Details details = read_details(lines, finding);

  if (finding.kind == finding_kind::api_error) {
    describe_api_error(heading, report);
    if (is_allocation_in_capture(finding))
      finding.hint = "if a memory pool would have served this call, set keep_pools = true for these tests";
  } else if (finding.kind == finding_kind::race) {
    describe_race(heading, details, finding);
  } else if (finding.kind == finding_kind::device_assert) {
    finding.message = "an assertion failed on the device";
  } else if (finding.kind == "barrier") {
    finding.message = "barrier error: " + lower(cut_last(cut(heading, ". ").second, ".").first);
  } else if (finding.kind == "deadlock") {
    finding.message = "deadlock in " + lower(cut(cut(heading, "detected in ").second, " called by").first);
  } else if (contains(heading, " of size ") &&
             (heading.starts_with("Invalid") || heading.starts_with("Uninit"))) {
    describe_access(heading, details, finding);
    report.address = address_in(details.remarks);
  } else if (finding.kind.empty()) {
    finding.kind = finding.device_stack.empty() ? finding_kind::tool_error : "device-fault";
  }
  report.kills_context = report.kills_context || !finding.device_stack.empty();
  locate(finding);
  const auto is_uninitialized = [](const std::string& line) { return line.starts_with("Uninitialized "); };
  report.reads_unwritten_memory =
      std::ranges::any_of(lines, is_uninitialized) && !contains(heading, "__shared__");
  if (report.reads_unwritten_memory && finding.file.empty())
    finding.hint += (finding.hint.empty() ? "" : "\n") + std::string(blind_spot_hint);
  return report;
}

void locate_device_assert(Finding& finding, std::string_view output) {
  // "a.cu:23: void check(int): block: [0,0,0], thread: [0,0,0] Assertion `n < 0` failed."
  for (const auto line : split(output, '\n')) {
    const auto [where, rest] = cut(line, ": block: [");
    const auto condition = cut(rest, "] Assertion ").second;
    if (condition.empty()) continue;
    const auto [place, function] = cut(where, ": ");
    const Frame frame = frame_at(function, place);
    finding.message = "device assertion " + std::string(cut_last(condition, ".").first);
    if (finding.kernel.empty()) finding.kernel = short_function_name(frame.function);
    finding.file = frame.file;
    finding.line = frame.line;
    finding.hint.clear();
    return;
  }
}

}  // namespace testbay
