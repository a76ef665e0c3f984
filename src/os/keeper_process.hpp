// The keeper process: a small subreaper that starts commands for the runner and lets nothing outlive them.
// When its socket closes, it runs its clean-up commands, kills its whole tree and removes its scratch folder.
// So even a runner that is killed leaves nothing behind.
#pragma once

#include <filesystem>
#include <string_view>

namespace testbay {

// The keeper is this program, started with this first argument.
constexpr std::string_view keeper_argument = "--internal-keeper";
int keeper_main(const std::filesystem::path& scratch);

}  // namespace testbay
