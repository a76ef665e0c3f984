// Files that the build copies into the binary; see cmake/embed.cmake.
#pragma once

#include <span>
#include <string_view>

namespace testbay {

struct EmbeddedFile {
  std::string_view name;
  std::string_view content;
};

// python/testbay/worker/
std::span<const EmbeddedFile> python_worker_files();
// One file: src/report/page/, as cmake/page.cmake has put it together.
std::span<const EmbeddedFile> report_page_files();
// src/cli/completion.bash, .fish and .zsh
std::span<const EmbeddedFile> completion_files();

}  // namespace testbay
