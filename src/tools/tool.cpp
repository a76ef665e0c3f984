// The table of tools.
#include "tools/tool.hpp"

#include <algorithm>
#include <array>

#include "model/error.hpp"
#include "text/strings.hpp"
#include "tools/compute_sanitizer.hpp"
#include "tools/valgrind.hpp"

namespace testbay {
namespace {

struct Entry {
  std::string_view name;
  bool needs_gpu;  // these together are "all"
  std::unique_ptr<Tool> (*make)(std::string_view, const ToolOptions&, const Environment&);
  std::string_view reserved;  // its options that cannot be changed
  std::string_view counting;  // those that count the launches of a process
};

constexpr std::string_view sanitizer_options =
    "--tool,--log-file,--print-limit,--target-processes,--prefix,--print-level,--quiet,-q,--xml,--mode,--"
    "read";
constexpr std::string_view launch_counters = "--launch-count,-c,--launch-skip,-s";
constexpr std::string_view valgrind_options =
    "--log-file,--log-fd,--log-socket,--error-markers,--trace-children,--quiet,-q,--xml,--time-stamp,"
    "--error-exitcode,--tool";

constexpr std::array table = {
    Entry{"memcheck", true, make_compute_sanitizer, sanitizer_options, launch_counters},
    Entry{"racecheck", true, make_compute_sanitizer, sanitizer_options, launch_counters},
    Entry{"synccheck", true, make_compute_sanitizer, sanitizer_options, launch_counters},
    Entry{"initcheck", true, make_compute_sanitizer, sanitizer_options, launch_counters},
    Entry{"valgrind", false, make_valgrind, valgrind_options, ""},
};

const Entry& entry_for(std::string_view name) {
  const auto* found = std::ranges::find(table, lower(name), &Entry::name);
  if (found != table.end()) return *found;
  std::vector<std::string> choices = {"all"};
  for (const auto& entry : table) choices.emplace_back(entry.name);
  throw UsageError("unknown tool '" + std::string(name) + "'" + suggest(name, choices));
}

// compute-sanitizer also takes the start of a long option, and a short one with its value attached.
bool names_option(const std::vector<std::string>& args, std::string_view option) {
  return std::ranges::any_of(args, [&](const std::string& arg) {
    const auto name = cut(arg, "=").first;
    return option.starts_with("--") ? name.size() > 2 && option.starts_with(name) : name.starts_with(option);
  });
}

}  // namespace

std::vector<std::string> resolve_tool_names(const std::vector<std::string>& names) {
  std::vector<std::string> resolved;
  const auto add = [&](const Entry& entry) {
    if (std::ranges::count(resolved, entry.name) == 0) resolved.emplace_back(entry.name);
  };
  for (const auto& name : names) {
    if (lower(name) != "all") {
      add(entry_for(name));
      continue;
    }
    for (const auto& entry : table) {
      if (entry.needs_gpu) add(entry);
    }
  }
  return resolved;
}

bool tool_needs_gpu(std::string_view name) { return entry_for(name).needs_gpu; }

std::vector<std::string> arguments_for(std::string_view tool, const std::vector<std::string>& args) {
  std::vector<std::string> chosen;
  for (const auto& arg : args) {
    const auto [prefix, rest] = cut(arg, ":");
    if (arg.starts_with('-') || !rest.starts_with('-')) {
      chosen.push_back(arg);
    } else if (entry_for(prefix).name == tool) {
      chosen.emplace_back(rest);
    }
  }
  return chosen;
}

void check_tool_args(std::string_view tool, const std::vector<std::string>& args) {
  for (const auto& option : split_list(entry_for(tool).reserved)) {
    if (!names_option(args, option)) continue;
    throw UsageError("the tool argument " + option +
                     " cannot be changed: testbay relies on it to tell a clean test from a faulty one");
  }
  for (const auto& option : split_list(entry_for(tool).counting)) {
    if (!names_option(args, option)) continue;
    throw UsageError("the tool argument " + option +
                     " cannot be used: it counts the launches of a process, which many tests share, so some "
                     "would pass unchecked; choose tests with -k, or kernels with --kernel-name");
  }
}

std::unique_ptr<Tool> make_tool(std::string_view name, const ToolOptions& options,
                                const Environment& environment) {
  const Entry& entry = entry_for(name);
  check_tool_args(name, options.args);
  ToolOptions located = options;
  if (!options.program.empty()) {
    located.program = find_program(options.program, environment).value_or("");
    if (located.program.empty())
      throw SetupError(std::string(name) + ": cannot find the program " + options.program);
  }
  return entry.make(entry.name, located, environment);
}

}  // namespace testbay
