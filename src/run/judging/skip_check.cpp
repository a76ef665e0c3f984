#include "run/judging/skip_check.hpp"

#include <algorithm>

namespace testbay {
namespace {

// Most skips depend on the machine alone, so checking one may not undo much of what splitting has saved.
constexpr double most_seconds_for_a_skip = 10;

}  // namespace

void SkipCheck::ran(JobId job, double seconds) {
  seconds_.resize(jobs_.size(), -1);
  seconds_[job] = static_cast<float>(seconds);
}

void SkipCheck::skipped_in_order(JobId job, const std::string& message) {
  // Without a reason, two skips have nothing in common.
  if (!message.empty() && message != "Skipped") messages_in_order_.emplace(jobs_[job].lane, message);
}

void SkipCheck::hold(JobId job) {
  const JobId first = jobs_[job].first_of_file;
  files_.try_emplace(first, File{{}, first}).first->second.held.insert(job);
}

std::vector<JobId> SkipCheck::take_ready(std::optional<LaneId> idle_lane) {
  std::vector<JobId> ready;
  for (auto file = files_.begin(); file != files_.end();) {
    const bool is_ready = jobs_[file->first].lane == idle_lane || has_run(file->first, file->second);
    if (is_ready) release(file->first, file->second, ready);
    file = is_ready ? files_.erase(file) : std::next(file);
  }
  return ready;
}

bool SkipCheck::is_explained(JobId job, const std::string& message) const {
  return jobs_[job].skipped_before || messages_in_order_.contains({jobs_[job].lane, message});
}

bool SkipCheck::has_run(JobId first, File& file) const {
  for (; file.next < seconds_.size() && jobs_[file.next].test.file == jobs_[first].test.file; ++file.next) {
    const Job& job = jobs_[file.next];
    if (job.first_of_file == first && !job.is_companion && seconds_[job.id] < 0) return false;
  }
  return true;
}

void SkipCheck::release(JobId first, const File& file, std::vector<JobId>& ready) {
  double earlier = 0;
  for (JobId job = first; job <= *file.held.rbegin(); ++job) {
    if (jobs_[job].first_of_file != first) continue;
    if (file.held.contains(job)) {
      ready.push_back(job);
      if (earlier > most_seconds_for_a_skip) too_slow_.insert(job);
    }
    earlier += seconds_[job] < 0 ? jobs_[job].seconds.value_or(0) : seconds_[job];
  }
}

}  // namespace testbay
