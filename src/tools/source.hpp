// Ties a finding to the project's source files.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "model/finding.hpp"

namespace testbay {

// A line of a source file, as a report shows it.
std::string quote_source(std::string_view line);

// Keeps only the user's frames of the host stack, which the log has whole.
// Makes the finding's paths relative to `base` where they lie inside it, and quotes the line at fault.
void attach_source(Finding& finding, const std::filesystem::path& base);

}  // namespace testbay
