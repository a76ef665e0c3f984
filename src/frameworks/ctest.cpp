#include "frameworks/ctest.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "frameworks/cmake_build.hpp"
#include "frameworks/common.hpp"
#include "frameworks/ctest_listing.hpp"
#include "frameworks/ctest_options.hpp"
#include "frameworks/gtest.hpp"
#include "frameworks/gtest_batch.hpp"
#include "frameworks/gtest_entry.hpp"
#include "model/error.hpp"
#include "os/files.hpp"
#include "text/printable.hpp"
#include "text/strings.hpp"

namespace testbay {
namespace {

constexpr std::string_view filter_flag = "--gtest_filter=";

fs::path find_ctest(const CmakeBuild& build, const fs::path& folder, const Environment& environment) {
  // Prefer the ctest of the CMake that made the folder, because an older one may not understand its files.
  if (is_executable(build.ctest)) return build.ctest;
  if (const auto on_path = find_program("ctest", environment)) return *on_path;
  throw SetupError("ctest is needed to list the tests in " + folder.string() +
                   ", and is not on PATH; install CMake, or add its programs to PATH");
}

std::string regex_for(std::string_view name) {
  std::string regex = "^";
  for (const char c : name) regex.append(contains("\\^$.[]()|*+?", {&c, 1}) ? "\\" : "") += c;
  return regex + '$';
}

// CTest starts a program as execvp does, which gives a script without a #! line to the shell.
Invocation with_shell_if_needed(Invocation invocation) {
  const fs::path program = invocation.argv.at(0);
  if (is_executable(program) && !file_starts_with(program, "#!") && !file_starts_with(program, "\177ELF"))
    invocation.argv.insert(invocation.argv.begin(), "/bin/sh");
  return invocation;
}

// The test's GoogleTest name, if gtest_discover_tests made the entry and only GoogleTest judges it.
std::string gtest_name_of(const CtestEntry& entry) {
  const auto& argv = entry.invocation.argv;
  const PassRules& rules = entry.rules;
  const bool is_plain =
      !rules.will_fail && !rules.skip_status && rules.pass_patterns.empty() && rules.fail_patterns.empty() &&
      rules.required_files.empty() && !rules.may_leave_server && rules.timeout_patterns.empty() &&
      std::ranges::all_of(rules.skip_patterns, [](const auto& p) { return contains(p, "  SKIPPED "); });
  if (!is_plain || argv.size() < 3 || !argv[1].starts_with(filter_flag) ||
      argv[2] != "--gtest_also_run_disabled_tests")
    return "";
  const auto is_for_gtest = [](const std::string& arg) { return arg.starts_with("--gtest_"); };
  const auto name = argv[1].substr(filter_flag.size());
  const bool is_one_test = name.find_first_of("*?:-") == std::string::npos;
  return is_one_test && std::none_of(argv.begin() + 3, argv.end(), is_for_gtest) ? name : "";
}

// Turns the entries' dependencies, fixtures and locks into each test's Ordering.
class Orderings {
 public:
  Orderings(const std::vector<CtestEntry>& entries, const Names& ids) {
    for (std::size_t i = 0; i < entries.size(); ++i) {
      if (entries[i].disabled) continue;
      ids_[entries[i].name].push_back(ids[i]);
      for (const auto& fixture : entries[i].sets_up) fixtures_[fixture].setups.push_back(ids[i]);
      for (const auto& fixture : entries[i].cleans_up) fixtures_[fixture].cleanups.push_back(ids[i]);
      for (const auto& fixture : entries[i].fixtures) fixtures_[fixture].users.push_back(ids[i]);
      awaited_.insert(entries[i].depends.begin(), entries[i].depends.end());
    }
  }

  std::shared_ptr<const Ordering> of(const CtestEntry& entry) {
    const auto add = [](Names& names, const Names& more) { names = std::move(names) + more; };
    Ordering ordering{{}, {}, {}, entry.locks, entry.serial};
    for (const auto& name : entry.depends) add(ordering.after, ids_[name]);
    for (const auto& name : entry.fixtures) {
      add(ordering.needs, fixtures_[name].setups);
      add(ordering.brings, fixtures_[name].setups);
      add(ordering.brings, fixtures_[name].cleanups);
    }
    for (const auto& name : entry.cleans_up) {
      add(ordering.after, fixtures_[name].setups);
      add(ordering.after, fixtures_[name].users);
    }
    ordering.takes_turns = awaited_.contains(entry.name) || !entry.depends.empty() ||
                           !entry.fixtures.empty() || !entry.sets_up.empty() || !entry.cleans_up.empty();
    if (!ordering.takes_turns && !ordering.serial && ordering.locks.empty()) return nullptr;
    return std::make_shared<const Ordering>(std::move(ordering));
  }

 private:
  struct Fixture {
    Names setups;
    Names users;
    Names cleanups;
  };

  std::unordered_map<std::string, Names> ids_;
  std::map<std::string, Fixture> fixtures_;
  std::set<std::string> awaited_;
};

class Ctest : public BatchFramework {
 public:
  Ctest(const Suite& suite, const fs::path& base, const Environment& environment)
      : suite_(suite),
        folder_((base / suite.paths.at(0)).lexically_normal()),
        build_(read_cmake_build(folder_)),
        ctest_(find_ctest(build_, folder_, environment)),
        options_(parse_ctest_options(suite.args)) {
    for (const std::string path : {folder_, build_.source}) {
      if (printable_name(path) == path) continue;
      throw SetupError(
          "the name of " + printable_name(path) +
          " is not UTF-8, and CTest garbles such paths in its listing; rename it, or name the test binaries");
    }
    // CTest would leave out of its listing each test that it has no command for.
    const auto is_chosen = [&](const std::string& name) {
      return lower(name) == lower(options_.configuration);
    };
    if (build_.configurations.empty() || std::ranges::any_of(build_.configurations, is_chosen)) return;
    throw UsageError(suite.paths[0] + " is a multi-config build" +
                     (options_.configuration.empty() ? "" : " that has no " + options_.configuration) +
                     "; after the --, give -C and one of " + join(build_.configurations, ", "));
  }

  fs::path program() const override { return {}; }

  Names notes(const Environment& /*environment*/) const override {
    if (!build_.has_custom_steps) return {};
    return {
        suite_.paths[0] +
        ": CTEST_CUSTOM_PRE_TEST and CTEST_CUSTOM_POST_TEST do not run around the tests; use the config's "
        "setup and cleanup"};
  }

  std::optional<Command> list_command(Environment environment, const fs::path& scratch) override {
    const Names argv = Names{ctest_, "--show-only=json-v1"} + options_.selection;
    // gtest_discover_tests can list a program's tests at this point.
    return Command{argv, without_gtest_overrides(std::move(environment)), folder_, scratch / "list.json"};
  }

  std::vector<Test> read_listing(const fs::path& scratch) override {
    auto entries = parse_ctest_listing(read_listing_file(scratch / "list.json"));
    Names names;
    Names ids;
    std::unordered_map<std::string, unsigned> copies;  // CMake lets tests of different folders share a name
    for (const auto& entry : entries) copies[entry.name] = 0;
    for (const auto& entry : entries) {
      unsigned& copy = ++copies[entry.name];
      while (copy > 1 && copies.contains(entry.name + "#" + std::to_string(copy))) ++copy;
      names.push_back(entry.name + (copy > 1 ? "#" + std::to_string(copy) : ""));
      ids.push_back(
          printable_name((suite_.has_other_parts ? suite_.paths[0] : suite_.name) + "::" + names.back()));
    }
    check_names(suite_.only, names);
    const std::set<std::string> only(suite_.only.begin(), suite_.only.end());
    Orderings orderings(entries, ids);
    std::vector<Test> tests;
    for (std::size_t i = 0; i < entries.size(); ++i) {
      Test& test = tests.emplace_back(describe(entries[i], ids[i]));
      test.ordering = orderings.of(entries[i]);
      test.usual_timeout = build_.timeout;
      test.is_asked_for = only.empty() || only.contains(names[i]);
      add_runnable(std::move(entries[i]), test);
    }
    return tests;
  }

  std::size_t capacity(const std::vector<const Test*>& tests) const override {
    const Invocation* shared = runnables_.at(tests.at(0)->id).shared;
    const auto most = shared == nullptr ? 1 : gtest_capacity(tests);
    std::size_t count = 1;
    while (count < most && runnables_.at(tests[count]->id).shared == shared) ++count;
    return count;
  }

  std::unique_ptr<Batch> new_batch(const std::vector<const Test*>& tests, BatchPlace place) const override {
    if (tests.size() > 1) return new_gtest_batch(repro_command(tests, false), tests, std::move(place));
    const Runnable& runnable = runnables_.at(tests.at(0)->id);
    const CtestEntry& entry = runnable.entry;
    if (runnable.shared != nullptr) return new_gtest_entry(*tests[0], entry.invocation, entry.rules);
    return new_command_run(with_shell_if_needed(entry.invocation), entry.rules);
  }

  // Only CTest itself knows a test's fixtures and its rules for passing.
  Invocation repro_command(const std::vector<const Test*>& tests, bool under_tool) const override {
    const Runnable& runnable = runnables_.at(tests.at(0)->id);
    if (runnable.shared != nullptr) {
      Invocation invocation = *runnable.shared;
      invocation.argv[1] += gtest_filter(tests, {});
      return invocation;
    }
    if (under_tool) return with_shell_if_needed(runnable.entry.invocation);
    Names argv = {ctest_, "--output-on-failure", "-R", regex_for(runnable.entry.name)};
    if (!options_.configuration.empty()) argv.insert(argv.end(), {"-C", options_.configuration});
    return {std::move(argv), folder_, {}};
  }

 private:
  struct Runnable {
    CtestEntry entry;
    const Invocation* shared = nullptr;  // if it can be one of a GoogleTest batch
  };

  static Test describe(const CtestEntry& entry, const std::string& id) {
    Test test;
    test.id = test.file = id;
    test.tags = entry.labels;
    test.own_process = OwnProcess::always;
    if (entry.timeout)
      test.settings.emplace_back(
          "timeout", *entry.timeout > 0 ? std::to_string(*entry.timeout) : std::string(no_timeout));
    if (entry.gpus > 0) test.settings.emplace_back("gpus", std::to_string(entry.gpus));
    if (entry.wants_whole_gpu) test.settings.emplace_back("exclusive", "true");
    if (entry.disabled) {
      test.outcome = Outcome::skipped;
      test.message = "disabled";
    } else if (entry.invocation.argv.empty()) {
      test.outcome = Outcome::error;
      test.message = "never started: CTest cannot find its program; build it before the run";
    }
    return test;
  }

  void add_runnable(CtestEntry entry, Test& test) {
    if (test.outcome) return;
    if (auto& changes = entry.invocation.env; !options_.configuration.empty())
      changes.insert(changes.begin(), {"CMAKE_CONFIG_TYPE", EnvChange::Action::set, options_.configuration});
    auto name = gtest_name_of(entry);
    const auto& program = entry.invocation.argv[0];
    if (!name.empty() && !is_gtest_.contains(program)) is_gtest_[program] = is_gtest_binary(program);
    Runnable& runnable = runnables_[test.id];
    if (!name.empty() && is_gtest_[program]) {
      Invocation unfiltered = entry.invocation;
      unfiltered.argv[1] = filter_flag;
      const Invocation& shared = *invocations_.insert(std::move(unfiltered)).first;
      // A second entry for one test needs a process of its own to run in.
      if (batched_.emplace(&shared, name).second) {
        test.file = cut(name, ".").first;
        test.name = std::move(name);
        test.own_process = OwnProcess::by_default;
        runnable.shared = &shared;
      }
    }
    runnable.entry = std::move(entry);
  }

  Suite suite_;
  fs::path folder_;
  CmakeBuild build_;
  fs::path ctest_;
  CtestOptions options_;
  std::map<std::string, bool> is_gtest_;
  std::set<Invocation> invocations_;
  std::set<std::pair<const Invocation*, std::string>> batched_;
  std::unordered_map<std::string, Runnable> runnables_;
};

}  // namespace

bool is_ctest_folder(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path / "CTestTestfile.cmake", ignored);
}

std::unique_ptr<BatchFramework> make_ctest(const Suite& suite, const fs::path& base,
                                           const Environment& environment) {
  return std::make_unique<Ctest>(suite, base, environment);
}

}  // namespace testbay
