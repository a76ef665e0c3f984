// Whether some shards add up to one whole run. Each function returns what speaks against that.
#pragma once

#include <string>
#include <vector>

#include "store/record.hpp"

namespace testbay {

// The suite and the id of the result that says so.
constexpr std::string_view shards_result = "shards";

// Shards that are missing or did not finish. Where a shard has run twice, the later run counts.
std::vector<std::string> find_missing_shards(const std::vector<const Record*>& runs);

// Shards that planned different tests, or divided them differently, so that some may have run in none.
std::vector<std::string> find_different_plans(const std::vector<const Record*>& runs);

// Required suites that ran no test in any shard.
std::vector<std::string> find_idle_suites(const std::vector<const Record*>& runs);

}  // namespace testbay
