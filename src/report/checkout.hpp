// Finds the line of a finding or a failure in the user's sources, for GitHub's annotations and SARIF. It
// holds only paths. A SourceLine that it returns is always inside the root.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "os/environment.hpp"
#include "store/record.hpp"

namespace testbay {

struct SourceLine {
  std::string file;  // relative to the checkout's root
  int line = 0;      // 0 for the file as a whole
  bool operator==(const SourceLine&) const = default;
};

class Checkout {
 public:
  Checkout(const Record& record, const Environment& environment);

  // GitHub's workspace if the project lies in it, since GitHub takes all paths from there. Else the project.
  const std::filesystem::path& root() const { return root_; }
  // For a path that is absolute or relative to the project. Absolute if it lies outside the root.
  std::string path_of(const std::string& file) const;
  // For a path that `path_of` gave. Empty if that is not a file inside the root.
  std::string text_of(const std::string& path) const;

  // The line at fault, or if that is a library's, the nearest of the user's that led to it.
  std::optional<SourceLine> line_of(const Finding& finding) const;
  // The line that the message names, or failing that the file of a Python test.
  std::optional<SourceLine> line_of(const Result& failure) const;

 private:
  std::optional<SourceLine> if_inside(const Frame& frame) const;
  std::optional<SourceLine> existing_line(const Frame& frame, const std::filesystem::path& program) const;
  bool has_file(const std::string& path) const;

  std::filesystem::path project_;
  std::filesystem::path root_;
  std::filesystem::path files_;  // where the root is now, which differs if the run was made elsewhere
};

}  // namespace testbay
