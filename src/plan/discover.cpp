#include "plan/discover.hpp"

#include <algorithm>
#include <array>
#include <deque>
#include <map>
#include <set>

#include "frameworks/framework.hpp"
#include "model/error.hpp"
#include "os/files.hpp"
#include "os/glob.hpp"
#include "text/printable.hpp"
#include "text/strings.hpp"

namespace testbay {
namespace {

constexpr auto pytest_config_names =
    std::to_array<const char*>({"pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini", "conftest.py",
                                "pyproject.toml", "tox.ini", "setup.cfg"});

// A file in which pytest is told anything. It can make a test of any other.
bool is_pytest_config(const fs::path& path) {
  const std::string name = path.filename();
  if (std::ranges::count(pytest_config_names, name) == 0) return false;
  const bool is_shared = name == "pyproject.toml" || name == "tox.ini" || name == "setup.cfg";
  return !is_shared || file_contains(path, {"[tool.pytest", "[tool:pytest]", "[pytest]", "python_files"});
}

bool is_test_module(const std::string& name) {
  return name.ends_with(".py") && (name.starts_with("test_") || name.ends_with("_test.py"));
}

bool has_pytest_config_above(fs::path folder) {
  while (folder.has_relative_path()) {
    folder = folder.parent_path();
    for (const char* name : pytest_config_names) {
      if (std::error_code ignored; fs::exists(folder / name, ignored) && is_pytest_config(folder / name))
        return true;
    }
  }
  return false;
}

// Folders of other people's code: environments, and what package managers and CMake fetch.
bool is_foreign(const fs::path& folder) {
  const std::string name = folder.filename();
  std::error_code ignored;
  return name.starts_with('.') || name == "node_modules" || name == "site-packages" || name == "CMakeFiles" ||
         name == "_deps" || fs::exists(folder / "pyvenv.cfg", ignored) ||
         fs::exists(folder / "conda-meta", ignored);
}

}  // namespace

Discovery::Discovery(Suite like, fs::path base) : like_(std::move(like)), base_(std::move(base)) {
  // The workers get whole paths and patterns of bare names, and need to know no more about wildcards.
  for (const auto& pattern : std::exchange(like_.exclude, {})) {
    if (pattern.starts_with('/')) {
      for (const auto& path : find_paths(pattern)) like_.exclude.push_back(path);
    } else {
      like_.exclude.push_back(pattern);
    }
  }
}

bool Discovery::is_excluded(const fs::path& path) const {
  return std::ranges::any_of(like_.exclude, [&](const std::string& entry) {
    return entry.starts_with('/') ? path == entry : is_covered_by(path.filename(), entry);
  });
}

bool Discovery::is_within_excluded(fs::path path) const {
  while (path != base_ && path.has_filename() && !is_excluded(path)) path = path.parent_path();
  return path != base_ && path.has_filename();
}

void Discovery::add(const std::string& argument, bool implied) {
  const auto [given, name] = cut(argument, "::");
  const fs::path path = (fs::absolute(given) / "").lexically_normal().parent_path();
  std::error_code error;
  const auto status = fs::status(path, error);
  if (!fs::exists(status)) throw SetupError("cannot find " + std::string(given) + ": " + error.message());
  const auto& chosen = like_.framework;
  const bool is_python = chosen.empty() ? given.ends_with(".py") : is_python_framework(chosen);
  const auto framework = is_python || !chosen.empty() ? chosen : recognise_framework(path);
  if (is_python) {
    add_python(path.string() + (name.empty() ? "" : "::" + std::string(name)), implied);
  } else if (framework == "ctest") {
    if (recognise_framework(path) != framework)
      throw SetupError(std::string(given) +
                       " is not a CMake build folder with tests: it has no CTestTestfile.cmake");
    add_program(path, framework, std::string(name));
  } else if (fs::is_directory(status)) {
    add_folder(path, implied);
  } else if (!framework.empty()) {
    if (!is_executable(path)) throw SetupError(std::string(given) + " is not executable");
    add_program(path, framework, std::string(name));
  } else {
    throw UsageError(std::string(given) +
                     " is neither an executable GoogleTest or Catch2 binary nor a Python file; " +
                     "if it starts one, say which with --framework");
  }
}

std::vector<Suite> Discovery::finish() {
  if (python_) programs_.push_back(*python_);
  return std::move(programs_);
}

// Links to folders are followed, as by pytest. They come last, so that a file keeps its real path if it has
// one in the folder.
std::vector<fs::path> Discovery::files_under(const fs::path& folder) const {
  std::vector<fs::path> files;
  std::error_code ignored;
  std::set<fs::path> seen;
  for (auto above = fs::weakly_canonical(folder, ignored); above.has_relative_path();)
    seen.insert(above = above.parent_path());
  for (std::deque<fs::path> waiting = {folder}; !waiting.empty();) {
    const fs::path next = std::move(waiting.front());
    waiting.pop_front();
    if (!seen.insert(fs::weakly_canonical(next, ignored)).second && next != folder) continue;
    std::error_code error;
    std::vector<fs::directory_entry> entries(
        fs::directory_iterator(next, fs::directory_options::skip_permission_denied, error), {});
    if (error)
      throw SetupError("cannot look for tests in " + display_path(next, base_) + ": " + error.message());
    std::ranges::sort(entries);
    for (const auto& entry : entries) {
      if (is_excluded(entry.path())) continue;
      if (!entry.is_directory(ignored)) {
        files.push_back(entry.path());
      } else if (!is_foreign(entry.path())) {
        waiting.insert(entry.is_symlink(ignored) ? waiting.end() : waiting.begin(), entry.path());
      }
    }
  }
  return files;
}

void Discovery::add_folder(const fs::path& folder, bool implied) {
  std::map<fs::path, std::string> binaries;
  bool has_pytest_files = false;
  bool has_python = false;
  for (const fs::path& file : files_under(folder)) {
    const std::string name = file.filename();
    has_python = has_python || name.ends_with(".py");
    if (is_test_module(name) || is_pytest_config(file)) {
      has_pytest_files = true;
    } else if (!name.ends_with(".so") && !contains(name, ".so.")) {
      const auto framework = recognise_framework(file);
      if (!framework.empty() && (like_.framework.empty() || like_.framework == framework))
        binaries[file] = framework;
    }
  }
  has_pytest_files = has_pytest_files || (has_python && has_pytest_config_above(folder));
  for (const auto& [binary, framework] : binaries) add_program(binary, framework, "");
  if (!like_.framework.empty() && binaries.empty())
    throw SetupError("there is no " + like_.framework + " binary in " + display_path(folder, base_));
  // With no sign of either, pytest decides: its config may name other files.
  if (like_.framework.empty() && (has_pytest_files || binaries.empty())) add_python(folder, implied);
}

void Discovery::add_program(const fs::path& path, const std::string& framework, const std::string& test) {
  const std::vector<std::string> paths = {path.lexically_relative(base_)};
  auto suite = std::ranges::find(programs_, paths, &Suite::paths);
  if (suite == programs_.end()) {
    suite = programs_.insert(suite, like_);
    suite->framework = framework;
    suite->paths = paths;
    if (suite->name.empty()) suite->name = printable_name(paths[0]);
  } else if (suite->only.empty()) {
    return;  // all of it is asked for already
  }
  if (test.empty()) {
    suite->only = like_.only;
  } else {
    suite->only.push_back(test);
  }
}

void Discovery::add_python(const std::string& argument, bool implied) {
  if (!python_) {
    python_ = like_;
    python_->paths.clear();
    if (python_->framework.empty()) python_->framework = "pytest";
    if (python_->name.empty()) python_->name = python_->framework;
    if (python_->framework == "pytest" && !like_.only.empty())
      throw UsageError("suite " + like_.name +
                       ": pytest's tests are chosen with `paths` or `select`, not `tests`");
  }
  if (!implied && std::ranges::count(python_->paths, argument) == 0) python_->paths.push_back(argument);
}

}  // namespace testbay
