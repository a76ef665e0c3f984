#include "verdict/split_check.hpp"

#include <algorithm>

#include "verdict/signature.hpp"

namespace testbay {
namespace {

// Most skips depend on the machine alone, so checking one may not undo much of what splitting has saved.
constexpr double most_seconds_for_a_skip = 10;

}  // namespace

bool SplitCheck::add(JobId job, const Attempt& attempt, std::optional<JobId> earliest) {
  if (!log_.is_split(job)) {
    // Without a reason, two skips have nothing in common.
    const bool has_reason = !attempt.message.empty() && attempt.message != "Skipped";
    if (attempt.outcome == Outcome::skipped && !attempt.always_skips && has_reason)
      skips_in_order_.emplace(jobs_[job].lane, attempt.message);
    return false;
  }
  const JobId function = jobs_[job].first_of_function;
  const bool has_other_cases =
      function != job || (job + 1 < jobs_.size() && jobs_[job + 1].first_of_function == function);
  if (attempt.outcome != Outcome::passed || !has_other_cases) return false;
  const bool is_new_as_first = earliest == job && passed_first_.insert(function).second;
  return passed_when_split_.emplace(function, attempt.worker).second || is_new_as_first;
}

// The job from which history has seen it pass, if that is no earlier than `earliest`.
std::optional<JobId> SplitCheck::passed_from(JobId job, JobId earliest) const {
  if (jobs_[job].passed_from == 0) return std::nullopt;
  for (JobId other = job + 1; other-- > earliest;) {
    if (signature(jobs_[other].test.id) == jobs_[job].passed_from) return other;
  }
  return std::nullopt;
}

std::string SplitCheck::why_it_stands_alone(JobId job, const Attempt& failure) const {
  const JobId start = log_.stretch_start(job);
  if (passed_from(job, start)) return "it has passed without them in an earlier run";
  // The first test of a stretch may be the one that sets up what the others then find. So only a case that
  // has passed in that same place speaks for it.
  const JobId function = jobs_[job].first_of_function;
  if (passed_when_split_.contains({function, failure.worker}) &&
      (start != job || passed_first_.contains(function)))
    return "other cases of its function have passed without them";
  return "";
}

bool SplitCheck::explains_skip(JobId job, const std::string& message) const {
  return jobs_[job].skipped_before || skips_in_order_.contains({jobs_[job].lane, message});
}

bool SplitCheck::is_skip_worth_checking(JobId job) const {
  const JobId file = jobs_[job].first_of_file;
  const auto [known, is_new] = last_worth_checking_.try_emplace(file, file);
  JobId& last = known->second;
  for (double seconds = 0; is_new && last < jobs_.size() && jobs_[last].test.file == jobs_[file].test.file;
       ++last) {
    if (jobs_[last].first_of_file == file) seconds += log_.seconds_of(last);
    if (seconds > most_seconds_for_a_skip) break;
  }
  return job <= last || jobs_[last].test.file != jobs_[file].test.file;  // a file can be listed in pieces
}

Sequence SplitCheck::in_order(const Sequence& members, bool trusts_history) const {
  const JobId file = jobs_[members[0]].first_of_file;
  JobId start = trusts_history ? members[0] : file;
  for (const JobId member : members) {
    if (start != file) start = std::min(start, passed_from(member, file).value_or(file));
  }
  Sequence sequence;
  for (JobId job = start; job <= members.back(); ++job) {
    if (std::ranges::binary_search(members, job) ||
        (jobs_[job].first_of_file == file && !log_.ends_worker(job)))
      sequence.push_back(job);
  }
  return sequence;
}

Sequence SplitCheck::unrun_cases(JobId job) const {
  Sequence unrun;
  const JobId function = jobs_[job].first_of_function;
  for (JobId other = function; other < jobs_.size() && jobs_[other].first_of_function == function; ++other) {
    if (!jobs_[other].is_satisfied && !log_.has_run(other)) unrun.push_back(other);
  }
  return unrun;
}

Sequence SplitCheck::unrun_in_file(JobId job) const {
  Sequence unrun;
  const JobId file = jobs_[job].first_of_file;
  for (JobId other = file; other < jobs_.size() && jobs_[other].test.file == jobs_[file].test.file; ++other) {
    if (jobs_[other].first_of_file == file && !jobs_[other].is_satisfied && !log_.has_run(other))
      unrun.push_back(other);
  }
  return unrun;
}

}  // namespace testbay
