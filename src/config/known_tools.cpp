#include "config/known_tools.hpp"

#include <algorithm>

#include "model/error.hpp"

namespace testbay {
namespace {

// compute-sanitizer also takes the start of a long option, and a short one with its value attached.
bool names_option(const Names& args, std::string_view option) {
  return std::ranges::any_of(args, [&](const std::string& arg) {
    const auto name = cut(arg, "=").first;
    return option.starts_with("--") ? name.size() > 2 && option.starts_with(name) : name.starts_with(option);
  });
}

}  // namespace

const KnownTool& known_tool(std::string_view name) {
  const auto* found = std::ranges::find(known_tools, lower(name), &KnownTool::name);
  if (found != known_tools.end()) return *found;
  Names choices = {"all"};
  for (const auto& tool : known_tools) choices.emplace_back(tool.name);
  throw UsageError("unknown tool '" + std::string(name) + "'" + suggest(name, choices));
}

Names resolve_tool_names(const Names& names) {
  Names resolved;
  const auto add = [&](const KnownTool& tool) {
    if (std::ranges::count(resolved, tool.name) == 0) resolved.emplace_back(tool.name);
  };
  for (const auto& name : names) {
    if (lower(name) != "all") {
      add(known_tool(name));
      continue;
    }
    for (const auto& tool : known_tools) {
      if (tool.is_in_all) add(tool);
    }
  }
  return resolved;
}

Names arguments_for(std::string_view tool, const Names& args) {
  Names chosen;
  for (const auto& arg : args) {
    const auto [prefix, rest] = cut(arg, ":");
    if (arg.starts_with('-') || !rest.starts_with('-')) {
      chosen.push_back(arg);
    } else if (known_tool(prefix).name == tool) {
      chosen.emplace_back(rest);
    }
  }
  return chosen;
}

void check_tool_args(std::string_view tool, const Names& args) {
  for (const auto& option : split_list(known_tool(tool).reserved_options)) {
    if (!names_option(args, option)) continue;
    throw UsageError("the tool argument " + option +
                     " cannot be changed: testbay relies on it to tell a clean test from a faulty one");
  }
  for (const auto& option : split_list(known_tool(tool).launch_counters)) {
    if (!names_option(args, option)) continue;
    throw UsageError("the tool argument " + option +
                     " cannot be used: it counts the launches of a process, which many tests share, so some "
                     "would pass unchecked; choose tests with -k, or kernels with --kernel-name");
  }
}

}  // namespace testbay
