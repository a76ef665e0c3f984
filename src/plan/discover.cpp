#include "plan/discover.hpp"

#include <algorithm>
#include <set>

#include "config/placeholders.hpp"
#include "frameworks/framework.hpp"
#include "frameworks/gtest.hpp"
#include "model/error.hpp"
#include "os/files.hpp"
#include "text/printable.hpp"
#include "text/strings.hpp"

namespace testbay {
namespace {

struct FolderContents {
  std::vector<fs::path> gtest_binaries;
  bool has_pytest_files = false;
};

bool is_pytest_file(const fs::path& path) {
  const std::string name = path.filename();
  if (name == "pyproject.toml" || name == "setup.cfg" || name == "tox.ini")
    return file_contains(path, {"python_files"});
  return name == "pytest.ini" || name == "conftest.py" ||
         (name.ends_with(".py") && (name.starts_with("test_") || name.ends_with("_test.py")));
}

// Folders of other people's code: environments, and what package managers and CMake fetch.
bool is_foreign(const fs::path& folder) {
  const std::string name = folder.filename();
  std::error_code ignored;
  return name.starts_with('.') || name == "node_modules" || name == "site-packages" || name == "CMakeFiles" ||
         name == "_deps" || fs::exists(folder / "pyvenv.cfg", ignored) ||
         fs::exists(folder / "conda-meta", ignored);
}

FolderContents scan(const fs::path& folder) {
  FolderContents contents;
  std::error_code error;
  std::error_code ignored;
  fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied, error);
  for (; !error && entry != fs::recursive_directory_iterator(); entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (entry->is_directory(ignored)) {
      if (is_foreign(entry->path())) entry.disable_recursion_pending();
    } else if (is_pytest_file(entry->path())) {
      contents.has_pytest_files = true;
    } else if (!name.ends_with(".so") && !contains(name, ".so.") && is_gtest_binary(entry->path())) {
      contents.gtest_binaries.push_back(entry->path());
    }
  }
  std::ranges::sort(contents.gtest_binaries);
  return contents;
}

// Sorts paths by the framework that runs them.
class Discovery {
 public:
  // `from` is the folder to which the paths are relative, and in which their tests run.
  Discovery(std::string framework, fs::path from, fs::path base)
      : framework_(std::move(framework)), from_(std::move(from)), base_(std::move(base)) {}

  // `implied` is for the current folder when no path was given: pytest then follows its own testpaths.
  void add(const std::string& argument, bool implied = false) {
    const auto [given, name] = cut(argument, "::");
    const fs::path path = from_ / given;
    std::error_code error;
    const auto status = fs::status(path, error);
    if (!fs::exists(status)) throw SetupError("cannot find " + std::string(given) + ": " + error.message());
    const bool is_python = framework_.empty() ? given.ends_with(".py") : is_python_framework(framework_);
    if (is_python) {
      add_python(argument, implied);
    } else if (fs::is_directory(status)) {
      add_folder(argument, implied);
    } else if (framework_ == "gtest" || is_gtest_binary(path)) {
      if (!is_executable(path)) throw SetupError(std::string(given) + " is not executable");
      add_binary(path, std::string(name));
    } else {
      throw UsageError(std::string(given) +
                       " is neither an executable GoogleTest binary nor a Python file; " +
                       "if it starts one, say which with --framework");
    }
  }

  std::vector<Suite> finish() {
    if (python_) binaries_.push_back(*python_);
    return std::move(binaries_);
  }

 private:
  Suite new_suite(const std::string& name, const std::string& framework) const {
    Suite suite;
    suite.name = name;
    suite.framework = framework;
    suite.folder = from_;
    return suite;
  }

  void add_folder(const std::string& folder, bool implied) {
    const auto contents = scan(from_ / folder);
    for (const auto& binary : contents.gtest_binaries) add_binary(binary, "");
    if (!framework_.empty() && contents.gtest_binaries.empty())
      throw SetupError("there is no GoogleTest binary in " + folder);
    // With no sign of either, pytest decides: its config may name other files.
    if (framework_.empty() && (contents.has_pytest_files || contents.gtest_binaries.empty()))
      add_python(folder, implied);
  }

  void add_binary(const fs::path& path, const std::string& test) {
    const std::string relative = path.lexically_normal().lexically_relative(base_);
    const auto name = printable_name(relative);
    auto suite = std::ranges::find(binaries_, name, &Suite::name);
    if (suite == binaries_.end()) {
      suite = binaries_.insert(suite, new_suite(name, "gtest"));
      suite->paths = {relative};
    } else if (suite->only.empty()) {
      return;  // all of it is asked for already
    }
    if (test.empty()) {
      suite->only.clear();
    } else {
      suite->only.push_back(test);
    }
  }

  void add_python(const std::string& argument, bool implied) {
    const std::string framework = framework_.empty() ? "pytest" : framework_;
    if (!python_) python_ = new_suite(framework, framework);
    const auto path = argument.starts_with('-') ? "./" + argument : argument;
    if (!implied && std::ranges::count(python_->paths, path) == 0) python_->paths.push_back(path);
  }

  std::string framework_;
  fs::path from_;
  fs::path base_;
  std::vector<Suite> binaries_;
  std::optional<Suite> python_;
};

bool is_within(const fs::path& path, const fs::path& folder) {
  const auto relative = path.lexically_normal().lexically_relative(folder.lexically_normal());
  return !relative.empty() && *relative.begin() != "..";
}

// Ids are relative to the config's folder, and should work from wherever they are pasted.
std::string as_typed_or_from_base(const std::string& argument, const fs::path& base) {
  std::error_code ignored;
  const auto path = cut(argument, "::").first;
  return fs::exists(path, ignored) || !fs::exists(base / path, ignored) ? argument
                                                                        : (base / argument).string();
}

// What the argument asks of the suite: its paths or tests, or some of them. Empty if it asks for none.
std::vector<std::string> part_of(const Suite& suite, const std::string& argument, const fs::path& base) {
  const auto& whole = suite.framework == "command" ? suite.tests : suite.paths;
  const auto [first, name] = cut(argument, "::");
  if (argument == suite.name) return whole;
  if (suite.framework == "command")
    return first == suite.name ? std::vector{std::string(name)} : std::vector<std::string>{};
  const auto located = as_typed_or_from_base(argument, base);
  const auto path = fs::absolute(cut(located, "::").first);
  std::vector<std::string> parts;
  for (const auto& own : whole) {
    if (is_within(path, base / own))
      return {path.lexically_normal().string() + (name.empty() ? "" : "::" + std::string(name))};
    if (is_within(base / own, path)) parts.push_back(own);
  }
  return parts;
}

void add_configured(SuiteConfig config, const fs::path& base, std::vector<SuiteConfig>& suites) {
  config.suite.folder = base;
  if (config.suite.framework == "command") {
    suites.push_back(std::move(config));
    return;
  }
  Discovery discovery(config.suite.framework, base, base);
  for (const auto& path : config.suite.paths) discovery.add(path);
  for (auto& found : discovery.finish()) {
    found.name = config.suite.name;
    found.args = config.suite.args;
    suites.push_back({std::move(found), config.scope, config.list_archs});
  }
}

// Where there are both kinds, GoogleTest's flags go to GoogleTest and the rest to the others.
void hand_out(const std::vector<std::string>& args, std::vector<SuiteConfig>& suites) {
  const auto is_gtest = [](const SuiteConfig& config) { return config.suite.framework == "gtest"; };
  const bool mixed = std::ranges::any_of(suites, is_gtest) && !std::ranges::all_of(suites, is_gtest);
  for (auto& config : suites) {
    std::ranges::copy_if(args, std::back_inserter(config.suite.args), [&](const std::string& arg) {
      return !mixed || arg.starts_with("--gtest_") == is_gtest(config);
    });
  }
}

}  // namespace

std::vector<SuiteConfig> select_suites(const Options& options, const Config& config,
                                       const std::function<std::string()>& find_python) {
  std::vector<SuiteConfig> suites;
  std::set<std::string> claimed;
  for (SuiteConfig configured : config.suites) {
    Suite& suite = configured.suite;
    for (auto* words : {&suite.paths, &suite.args}) {
      for (auto& word : *words) word = expand_placeholders(word, [&](auto) { return find_python(); });
    }
    std::vector<std::string> asked;
    for (const auto& argument : options.paths) {
      for (auto& part : part_of(suite, argument, config.base)) {
        asked.push_back(std::move(part));
        claimed.insert(argument);
      }
    }
    if (!options.paths.empty() && asked.empty()) continue;
    if (!asked.empty()) (suite.framework == "command" ? suite.only : suite.paths) = std::move(asked);
    add_configured(std::move(configured), config.base, suites);
  }

  const auto framework = options.framework.empty() ? "" : resolve_framework_name(options.framework);
  if (framework == "command")
    throw UsageError("a suite of commands is declared in testbay.toml, not with --framework");
  Discovery discovery(framework, fs::current_path(), config.base);
  for (const auto& argument : options.paths) {
    if (!claimed.contains(argument)) discovery.add(as_typed_or_from_base(argument, config.base));
  }
  if (options.paths.empty() && config.suites.empty()) discovery.add(".", true);
  for (auto& found : discovery.finish()) suites.push_back({std::move(found), {}, {}});
  hand_out(options.framework_args, suites);
  return suites;
}

}  // namespace testbay
