// Commands: a process for each test. Status 0 passes, 77 skips, and any other fails.
#pragma once

#include "frameworks/framework.hpp"

namespace testbay {

std::unique_ptr<BatchFramework> make_commands(const Suite& suite, const std::filesystem::path& base,
                                              const Environment& environment);

}  // namespace testbay
