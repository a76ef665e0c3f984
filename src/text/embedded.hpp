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
// One file each: src/doctor/kernels.ptx and python_facts.py.
std::span<const EmbeddedFile> doctor_kernel_files();
std::span<const EmbeddedFile> doctor_script_files();

}  // namespace testbay
