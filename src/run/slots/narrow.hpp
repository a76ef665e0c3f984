// Finds which test of a batch a finding came from, by running parts of the batch again.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "model/result.hpp"

namespace testbay {

// `ran` is the batch's jobs in the order in which they began. The finding appeared while those from
// `first_suspect` on were running, which is only a hint. Returns groups to run as batches of their own,
// the likeliest first. If `ran` has several jobs each group is smaller, so that the search ends.
inline std::vector<std::vector<JobId>> narrow(std::span<const JobId> ran, std::size_t first_suspect) {
  std::vector<std::vector<JobId>> groups;
  const auto add_halves = [&](std::span<const JobId> jobs) {
    for (const auto half : {jobs.subspan(jobs.size() / 2), jobs.first(jobs.size() / 2)}) {
      if (!half.empty()) groups.emplace_back(half.begin(), half.end());
    }
  };
  add_halves(ran.subspan(first_suspect));
  // In halves too, so that a hint that is always late still costs only a bisection.
  add_halves(ran.first(first_suspect));
  return groups;
}

}  // namespace testbay
