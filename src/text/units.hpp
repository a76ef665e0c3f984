// Durations and sizes, as people write and read them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace testbay {

// Seconds in "90", "90s", "500ms", "5m", "2h" or "1h30m". More than 100,000 hours is taken as that many.
std::optional<double> parse_duration(std::string_view text);
// Bytes in "4096", "512MiB" or "6GB".
std::optional<std::uint64_t> parse_size(std::string_view text);

std::string format_duration(double seconds);
std::string format_size(std::uint64_t bytes);

}  // namespace testbay
