// Ties a finding to the project's source files.
#pragma once

#include <filesystem>

#include "model/finding.hpp"

namespace testbay {

// Makes the finding's paths relative to `base` where they lie inside it, and quotes the line at fault.
void attach_source(Finding& finding, const std::filesystem::path& base);

}  // namespace testbay
