// The shim that a launcher starts as each rank. It finds out which rank it is, picks its GPUs, starts the
// tool and the program, and records how they ended. See rank_files.hpp.
#pragma once

#include <filesystem>
#include <string_view>

namespace testbay {

// The shim is this program, started with this first argument.
constexpr std::string_view rank_shim_argument = "--internal-rank";
int rank_shim_main(const std::filesystem::path& folder);

}  // namespace testbay
