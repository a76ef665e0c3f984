// A shim is a process between a tool and the program that it checks. It records how the program ended, since
// compute-sanitizer hides that. It also kills the processes that are left, since the tool would wait for
// them.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "os/process.hpp"

namespace testbay {

Command with_shim(Command command, const std::filesystem::path& status_file);
// Empty if the shim never saw the program end. Removes the file. `at` is set to the time of day of that end.
std::optional<ProcessEnd> take_shim_status(const std::filesystem::path& status_file, double* at = nullptr);

// The shim is this program, started with this first argument.
constexpr std::string_view shim_argument = "--internal-shim";
int shim_main(const std::filesystem::path& status_file, const std::vector<std::string>& argv);

}  // namespace testbay
