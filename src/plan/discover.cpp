#include "plan/discover.hpp"

#include <algorithm>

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

bool is_pytest_file(const std::string& name) {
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
    } else if (is_pytest_file(name)) {
      contents.has_pytest_files = true;
    } else if (!name.ends_with(".so") && !contains(name, ".so.") && is_gtest_binary(entry->path())) {
      contents.gtest_binaries.push_back(entry->path());
    }
  }
  std::ranges::sort(contents.gtest_binaries);
  return contents;
}

class Discovery {
 public:
  Discovery(const Options& options, fs::path base)
      : base_(std::move(base)),
        framework_(options.framework.empty() ? "" : resolve_framework_name(options.framework)) {}

  // `implied` is for the current folder when no path was given: pytest then follows its own testpaths.
  void add(const std::string& argument, bool implied = false) {
    const auto [path, name] = cut(argument, "::");
    std::error_code error;
    const auto status = fs::status(path, error);
    if (!fs::exists(status)) throw SetupError("cannot find " + std::string(path) + ": " + error.message());
    if (!framework_.empty() && framework_ != "gtest") {
      add_python(argument, implied);
    } else if (fs::is_directory(status)) {
      add_folder(argument, implied);
    } else if (framework_ == "gtest" || is_gtest_binary(path)) {
      if (!is_executable(path)) throw SetupError(std::string(path) + " is not executable");
      add_binary(path, std::string(name));
    } else if (path.ends_with(".py")) {
      add_python(argument, implied);
    } else {
      throw UsageError(std::string(path) + " is neither an executable GoogleTest binary nor a Python file; " +
                       "if it starts one, say which with --framework");
    }
  }

  std::vector<Suite> finish(const std::vector<std::string>& args) {
    const bool mixed = python_ && !binaries_.empty();
    if (python_) binaries_.push_back(*python_);
    for (auto& suite : binaries_) {
      for (const auto& arg : args) {
        if (!mixed || arg.starts_with("--gtest_") == (suite.framework == "gtest")) suite.args.push_back(arg);
      }
    }
    return std::move(binaries_);
  }

 private:
  void add_folder(const std::string& folder, bool implied) {
    const auto contents = scan(folder);
    for (const auto& binary : contents.gtest_binaries) add_binary(binary, "");
    // With no sign of either, pytest decides: its config may name other files.
    if (framework_.empty() && (contents.has_pytest_files || contents.gtest_binaries.empty())) {
      add_python(folder, implied);
    }
  }

  void add_binary(const fs::path& path, const std::string& test) {
    const std::string relative = fs::absolute(path).lexically_normal().lexically_relative(base_);
    const auto name = printable_name(relative);
    auto suite = std::ranges::find(binaries_, name, &Suite::name);
    if (suite == binaries_.end()) {
      suite = binaries_.insert(suite, {name, "gtest", {relative}, {}, {}});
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
    if (!python_) python_ = Suite{framework, framework, {}, {}, {}};
    const auto path = argument.starts_with('-') ? "./" + argument : argument;
    if (!implied && std::ranges::count(python_->paths, path) == 0) python_->paths.push_back(path);
  }

  fs::path base_;
  std::string framework_;
  std::vector<Suite> binaries_;
  std::optional<Suite> python_;
};

}  // namespace

std::vector<Suite> discover_suites(const Options& options, const fs::path& base) {
  Discovery discovery(options, base);
  for (const auto& path : options.paths) discovery.add(path);
  if (options.paths.empty()) discovery.add(".", true);
  return discovery.finish(options.framework_args);
}

}  // namespace testbay
