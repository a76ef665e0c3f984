// Whether some shards add up to one whole run. Each function returns what speaks against that.
#pragma once

#include <string>
#include <vector>

#include "store/record.hpp"

namespace testbay {

// The result that says so.
Result shards_error(const std::vector<std::string>& problems);

// Shards that are missing or did not finish. Where a shard has run twice, the later run counts.
std::vector<std::string> find_missing_shards(const std::vector<const Record*>& runs);

// Shards that planned different tests, or divided them differently, so that some may have run in none.
std::vector<std::string> find_different_plans(const std::vector<const Record*>& runs);

// An error for each required suite that ran no test in any shard, and for each lane under a tool that checked
// nothing in any. A rerun is asked only about the suites of which `before` has settled nothing.
std::vector<Result> find_unproven_suites(const std::vector<const Record*>& runs, const Remainder& before);

}  // namespace testbay
