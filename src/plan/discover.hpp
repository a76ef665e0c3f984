// Finds out which frameworks run the tests under some paths.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "model/suite.hpp"

namespace testbay {

// Each test binary and each CMake build folder is a suite, and all the Python paths together are one.
class Discovery {
 public:
  // `like` has the framework, if it is known, and what is excluded. Paths are relative to the current folder,
  // and the names of suites to `base`.
  Discovery(Suite like, std::filesystem::path base);

  // `implied` is for the current folder when no path was given: pytest then follows its own testpaths.
  void add(const std::string& argument, bool implied = false);
  bool is_excluded(const std::filesystem::path& path) const;
  bool is_within_excluded(std::filesystem::path path) const;
  std::vector<Suite> finish();

 private:
  std::vector<std::filesystem::path> files_under(const std::filesystem::path& folder) const;
  void add_folder(const std::filesystem::path& folder, bool implied);
  void add_program(const std::filesystem::path& path, const std::string& framework, const std::string& test);
  void add_python(const std::string& argument, bool implied);

  Suite like_;
  std::filesystem::path base_;
  std::vector<Suite> programs_;
  std::optional<Suite> python_;
};

}  // namespace testbay
