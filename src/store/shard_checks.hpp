// Checks that shards add up to one whole run. Each `find_` function returns the problems that it has found.
#pragma once

#include <string>
#include <vector>

#include "store/record.hpp"

namespace testbay {

// An error result named "shards" that lists the problems.
Result shards_error(const std::vector<std::string>& problems);

// Shards that are missing or did not finish. Where a shard has run twice, the later run counts.
std::vector<std::string> find_missing_shards(const std::vector<const Record*>& runs);

// Shards that planned different tests, or divided them differently, so that some may have run in none.
std::vector<std::string> find_different_plans(const std::vector<const Record*>& runs);

// An error for each required suite that ran no test in any shard, and for each lane under a tool that checked
// nothing in any. In a rerun, suites and tools that have a settled test in `before` are exempt.
std::vector<Result> find_unproven_suites(const std::vector<const Record*>& runs, const Remainder& before);

}  // namespace testbay
