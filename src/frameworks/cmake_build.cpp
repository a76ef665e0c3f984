#include "frameworks/cmake_build.hpp"

#include <algorithm>

#include "os/files.hpp"

namespace testbay {
namespace {

// The value of an entry such as "CMAKE_GENERATOR:INTERNAL=Ninja".
std::string_view cache_value(std::string_view cache, const std::string& name) {
  return trim(cut(first_line(cut(cache, "\n" + name + ":").second), "=").second);
}

// From the files that the generator has written, since a project can overrule the cache's list.
Names ninja_configurations(const fs::path& top) {
  Names configurations;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(top, ignored)) {
    const std::string stem = entry.path().stem();
    if (entry.path().extension() == ".ninja" && stem.starts_with("build-"))
      configurations.emplace_back(cut(stem, "-").second);
  }
  std::ranges::sort(configurations);
  return configurations;
}

}  // namespace

CmakeBuild read_cmake_build(const fs::path& folder) {
  std::error_code ignored;
  fs::path top = fs::weakly_canonical(folder, ignored);
  while (top.has_relative_path() && !fs::exists(top / "CMakeCache.txt", ignored)) top = top.parent_path();
  const auto cache = read_file(top / "CMakeCache.txt").value_or("");

  CmakeBuild build;
  build.ctest = cache_value(cache, "CMAKE_CTEST_COMMAND");
  build.source = cache_value(cache, "CMAKE_HOME_DIRECTORY");
  if (contains(cache_value(cache, "CMAKE_GENERATOR"), "Multi-Config"))
    build.configurations = ninja_configurations(top);
  // CTest reads these only in the folder where it is started.
  auto settings = read_file(folder / "CTestConfiguration.ini");
  if (!settings) settings = read_file(folder / "DartConfiguration.tcl");
  const auto lines = "\n" + settings.value_or("");
  build.timeout = static_cast<double>(leading_count(trim(first_line(cut(lines, "\nTimeOut:").second))));
  build.has_custom_steps =
      file_contains(folder / "CTestCustom.cmake", {"CTEST_CUSTOM_PRE_TEST", "CTEST_CUSTOM_POST_TEST"});
  return build;
}

}  // namespace testbay
