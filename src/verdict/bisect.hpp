// The one step of every search for a test among others.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "model/job.hpp"

namespace testbay {

// Cuts `jobs` into `count` parts of about one size, or into single jobs if there are fewer. The latest part
// comes first, since the test nearest to a symptom is its likeliest cause.
inline std::vector<Sequence> bisect(std::span<const JobId> jobs, std::size_t count = 2) {
  std::vector<Sequence> parts;
  for (std::size_t left = std::min(count, jobs.size()); left > 0; --left) {
    const auto part = jobs.last((jobs.size() + left - 1) / left);
    parts.emplace_back(part.begin(), part.end());
    jobs = jobs.first(jobs.size() - part.size());
  }
  return parts;
}

// For a finding in a batch that `ran` these jobs. It appeared while those from `first_suspect` on were
// running, which is only a hint. Returns groups to run as batches of their own, the likeliest first. If `ran`
// has several jobs each group is smaller, so the search ends.
inline std::vector<Sequence> bisect_batch(std::span<const JobId> ran, std::size_t first_suspect) {
  std::vector<Sequence> groups = bisect(ran.subspan(first_suspect));
  // The rest are halved too, so that a hint that is always late still costs only a bisection.
  for (Sequence& half : bisect(ran.first(first_suspect))) groups.push_back(std::move(half));
  return groups;
}

}  // namespace testbay
