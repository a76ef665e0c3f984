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
};

constexpr std::array table = {
    Entry{"memcheck", true, make_compute_sanitizer},  Entry{"racecheck", true, make_compute_sanitizer},
    Entry{"synccheck", true, make_compute_sanitizer}, Entry{"initcheck", true, make_compute_sanitizer},
    Entry{"valgrind", false, make_valgrind},
};

const Entry& entry_for(std::string_view name) {
  const auto* found = std::ranges::find(table, lower(name), &Entry::name);
  if (found != table.end()) return *found;
  std::vector<std::string> choices = {"all"};
  for (const auto& entry : table) choices.emplace_back(entry.name);
  throw UsageError("unknown tool '" + std::string(name) + "'" + suggest(name, choices));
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

std::unique_ptr<Tool> make_tool(std::string_view name, const ToolOptions& options,
                                const Environment& environment) {
  const Entry& entry = entry_for(name);
  return entry.make(entry.name, options, environment);
}

}  // namespace testbay
