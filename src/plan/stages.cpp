#include "plan/stages.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "config/merge.hpp"
#include "frameworks/framework.hpp"
#include "model/error.hpp"
#include "os/files.hpp"
#include "os/glob.hpp"
#include "plan/discover.hpp"
#include "text/strings.hpp"

namespace testbay {
namespace {

// Ids are relative to the config's folder, and should work from wherever they are pasted.
std::string as_typed_or_from_base(const std::string& argument, const fs::path& base) {
  std::error_code ignored;
  const auto path = cut(argument, "::").first;
  return fs::exists(path, ignored) || !fs::exists(base / path, ignored) ? argument
                                                                        : (base / argument).string();
}

// What the command line asks of one of the config's suites.
struct Request {
  bool whole = false;
  Names paths;
  Names tests;

  // Returns whether the argument is about the suite.
  bool add(const SuiteConfig& config, const std::string& argument, const fs::path& base) {
    Suite suite = config.suite;
    suite.exclude = config.scope.exclude;
    const Discovery exclusions(suite, base);
    const auto [first, name] = cut(argument, "::");
    const auto before = paths.size() + tests.size();
    if (argument == suite.name) return whole = true;
    if (first == suite.name) {
      tests.emplace_back(name);
      return true;
    }
    const auto path = fs::absolute(cut(as_typed_or_from_base(argument, base), "::").first).lexically_normal();
    for (const auto& own : suite.paths) {
      const std::string pattern(cut(own, "::").first);
      if (is_covered_by(path, pattern)) {
        paths.push_back(as_pattern(path.native()) + (name.empty() ? "" : "::" + std::string(name)));
        break;
      }
      for (const auto& match :
           has_wildcard(pattern) ? find_paths(pattern) : std::vector<fs::path>{without_escapes(pattern)}) {
        if (has_wildcard(pattern) && exclusions.is_within_excluded(match)) continue;
        if (is_covered_by(match, as_pattern(path.native())))
          paths.push_back(as_pattern(match.native()) + own.substr(pattern.size()));
      }
    }
    return paths.size() + tests.size() > before;
  }
};

// Returns the arguments that no suite has claimed.
Names add_configured(const Options& options, const Config& config, std::vector<Stage>& stages) {
  std::set<std::string> claimed;
  std::map<std::string, std::size_t> places;
  for (const SuiteConfig& configured : config.suites) {
    places[configured.suite.name] = stages.size();
    Stage& stage = stages.emplace_back();
    stage.config = configured;
    for (const auto& name : configured.needs) stage.needs.push_back(places.at(name));
    for (const auto& name : configured.needs + configured.after) stage.after.push_back(places.at(name));

    Request request{options.paths.empty(), {}, {}};
    for (const auto& argument : options.paths) {
      if (request.add(configured, argument, config.base)) claimed.insert(argument);
    }
    if (request.whole) continue;
    stage.config.suite.only = request.tests;
    if (request.tests.empty()) stage.config.suite.paths = request.paths;
    if (request.tests.empty() && request.paths.empty()) stage.left_out = not_asked_for;
  }
  Names rest = options.paths;
  std::erase_if(rest, [&](const std::string& argument) { return claimed.contains(argument); });
  return rest;
}

}  // namespace

std::vector<Stage> select_stages(const Options& options, const Config& config) {
  std::vector<Stage> stages(1);
  stages[whole_run].config.suite.name = config.name.empty() ? "testbay" : fs::path(config.name).filename();
  stages[whole_run].config.scope = config.scope;
  stages[whole_run].config.hooks = config.hooks;
  const Names rest = add_configured(options, config, stages);

  Suite like;
  like.framework = options.framework.empty() ? "" : resolve_framework_name(options.framework);
  like.exclude = config.scope.exclude;
  like.folder = config.scope.folder.empty() ? fs::current_path().string() : config.scope.folder;
  if (like.framework == "command")
    throw UsageError("a suite of commands is declared in testbay.toml, not with --framework");
  Discovery discovery(like, config.base);
  for (const auto& argument : rest) {
    try {
      discovery.add(as_typed_or_from_base(argument, config.base));
    } catch (const SetupError& error) {
      Names suites;
      for (const auto& other : config.suites) suites.push_back(other.suite.name);
      const auto advice = suggest(cut(argument, "::").first, suites);
      throw SetupError(error.what() + (advice.ends_with('?') ? advice : ""));
    }
  }
  if (options.paths.empty() && config.suites.empty()) discovery.add(".", like.folder == fs::current_path());
  for (auto& found : discovery.finish()) {
    Stage& stage = stages.emplace_back();
    stage.config.suite.name = found.name;
    stage.config.scope = config.scope;
    stage.is_configured = false;
    stage.parts = {std::move(found)};
  }
  for (Stage& stage : stages) stage.tools = SuiteSettings(options, stage.config.scope).tools();
  return stages;
}

std::vector<Suite> find_parts(const Stage& stage, const fs::path& base) {
  if (!stage.is_configured) return stage.parts;
  Suite like = stage.config.suite;
  like.exclude = stage.config.scope.exclude;
  like.folder = stage.config.scope.folder.empty() ? base.string() : stage.config.scope.folder;
  if (std::error_code ignored; !fs::is_directory(like.folder, ignored))
    throw SetupError("suite " + like.name + ": its cwd, " + like.folder + ", is not a folder");
  if (like.framework == "command") return {like};
  Discovery discovery(like, base);
  for (const auto& entry : like.paths) {
    const std::string pattern(cut(entry, "::").first);
    const auto matches = find_paths(pattern);
    if (matches.empty())
      throw SetupError("suite " + like.name + ": cannot find " +
                       display_path(without_escapes(pattern), base));
    for (const auto& path : matches) {
      if (!has_wildcard(pattern) || !discovery.is_within_excluded(path))
        discovery.add(path.string() + entry.substr(pattern.size()));
    }
  }
  auto parts = discovery.finish();
  for (Suite& part : parts)
    part.has_other_parts = std::ranges::count(parts, part.framework, &Suite::framework) > 1;
  if (parts.empty())
    throw SetupError("suite " + like.name +
                     " has no path: each is excluded, or uses an option that has no value");
  return parts;
}

}  // namespace testbay
