// Makes jobs of a lane's listing.
#include <algorithm>

#include "model/error.hpp"
#include "run/results/tally.hpp"
#include "text/printable.hpp"

namespace testbay {
namespace {

// More than a split has to save, since the first test's time includes starting the GPU's driver.
constexpr double most_seconds_to_repeat = 5;

}  // namespace

JobId Tally::add_job(LaneId lane, Test test, bool is_companion) {
  Job& job = jobs_.emplace_back();
  job.id = job.first_of_file = static_cast<JobId>(finished_.size());
  job.number = is_companion ? 0 : numbers_given_++;
  job.is_companion = is_companion;
  job.lane = lane;
  job.test = std::move(test);
  finished_.push_back(is_companion);
  return job.id;
}

std::shared_ptr<const Shape> Tally::share(Shape shape) {
  auto& shared = shapes_[shape];
  if (!shared) shared = std::make_shared<const Shape>(std::move(shape));
  return shared;
}

void Tally::equip(Job& job, selection::Runs needs) {
  job.shape = share(needs.shape);
  job.demand = needs.demand;
  job.timeout = needs.timeout;
  job.retries = needs.retries;
  job.expectation = needs.expectation;
  job.may_fail = is_advisory(job.lane);
  job.needs_order = job.test.keeps_file_whole;
  if (!experience_.recall(job)) return;
  needs.shape.isolation = Isolation::test;
  job.shape = share(std::move(needs.shape));
}

const Remainder::OfLane& Tally::remainder_in(LaneId lane) const {
  static const Remainder::OfLane nothing;
  const auto& remainder = plan_.options.remainder;
  if (!remainder) return nothing;
  const auto found = remainder->lanes.find(plan_.lanes[lane].key);
  return found == remainder->lanes.end() ? nothing : found->second;
}

// Returns whether a rerun owes the test. A module or a class that could not be collected is there again if
// one of its tests is.
bool Tally::notice(LaneId lane, const std::string& id) {
  if (!plan_.options.remainder) return false;
  const Remainder::OfLane& left = remainder_in(lane);
  bool is_owed = left.unfinished.contains(id);
  for (auto end = id.size(); end != std::string::npos && end > 0; end = id.rfind("::", end - 1)) {
    awaited_.erase({plan_.lanes[lane].key, id.substr(0, end)});
    is_owed = is_owed || left.failed.contains(id.substr(0, end));
  }
  return is_owed && !plan_.options.rerun_of.empty();
}

Tally::Added Tally::add_tests(LaneListing listing) {
  const LaneId lane = listing.lane;
  const Selector selector(plan_, plan_.lanes.at(lane));
  const auto& settled = remainder_in(lane).settled;
  const auto first = static_cast<JobId>(jobs_.size());
  const auto brought = selector.brought_along(listing.tests);
  const auto brought_again = selector.brought_along(listing.tests, settled);
  Added added;
  event::Listed listed{lane, {}, {}, listing.division};
  std::map<std::pair<std::string, const Shape*>, JobId> files;
  std::vector<std::pair<JobId, selection::Decided>> decided;
  for (auto& test : listing.tests) {
    // A shard keeps what it owes, even if the tests have changed and would now be divided otherwise.
    if (notice(lane, test.id)) test.other_shard = 0;
    Selection chosen = selector.select(test, brought.contains(test.id));
    added.tools.insert(chosen.tools.begin(), chosen.tools.end());
    if (auto* left_out = std::get_if<selection::LeftOut>(&chosen.what)) {
      if (left_out->by_request) ++stage_of(lane).left_out_by_request;
      if (plan_.list_only) listed.left_out.emplace_back(test.id, std::move(left_out->reason));
      continue;
    }
    const bool is_elsewhere =
        test.other_shard > 0 || (settled.contains(test.id) && !brought_again.contains(test.id));
    auto* verdict = std::get_if<selection::Decided>(&chosen.what);
    ++(is_elsewhere ? stage_of(lane).elsewhere : stage_of(lane).selected);
    if (!is_elsewhere) listed.ids.push_back(test.id);
    if (is_elsewhere && plan_.list_only)
      listed.left_out.emplace_back(test.id, "is in shard " + std::to_string(test.other_shard));
    if (is_elsewhere && (verdict != nullptr || test.own_process != OwnProcess::no)) continue;

    Job& job = jobs_[add_job(lane, std::move(test), is_elsewhere)];
    job.must_pass = !plan_.options.rerun_of.empty() && remainder_in(lane).failed.contains(job.test.id);
    if (verdict != nullptr) {
      decided.emplace_back(job.id, std::move(*verdict));
      continue;
    }
    equip(job, std::move(std::get<selection::Runs>(chosen.what)));
    job.first_of_file = files.emplace(std::pair(job.test.file, job.shape.get()), job.id).first->second;
    if (!plan_.list_only && !is_elsewhere) added.to_run.push_back(job.id);
  }
  publish_(std::move(listed));
  for (const auto& [job, verdict] : decided) {
    finish(job, verdict.outcome, verdict.message);
    added.decided.emplace_back(job, fails_run(verdict.outcome));
    if (verdict.lacks_gpus && verdict.outcome == Outcome::error && !is_advisory(lane))
      setup_status_ = exit_status::setup;
    if (verdict.lacks_gpus && verdict.outcome == Outcome::skipped) ++stage_of(lane).short_of_gpus;
  }
  if (added.to_run.empty()) return added;
  const auto count = static_cast<JobId>(jobs_.size()) - first;
  add_quick_companions(first, added);
  add_rounds(first, added);
  for (JobId start = first; start < jobs_.size(); start += count)
    set_apart_in_order(start, start + count, added);
  return added;
}

// A rerun splits the files that it has tests of. Where that saves little, their settled tests run again
// before the rest, which may depend on them. Files that have only failures left share one allowance, since
// those tests have been seen to run after the others.
void Tally::add_quick_companions(JobId first, Added& added) const {
  const auto& seconds = remainder_in(jobs_[first].lane).seconds;
  if (seconds.empty()) return;
  struct File {
    JobId last_owed = 0;
    bool has_only_failures = true;
    std::vector<JobId> companions = {};
    double seconds = 0;
  };
  std::map<JobId, File> files;
  for (const JobId job : added.to_run) {
    if (jobs_[job].shape->isolation == Isolation::test) continue;
    File& file = files[jobs_[job].first_of_file];
    file.last_owed = job;
    file.has_only_failures = file.has_only_failures && jobs_[job].must_pass;
  }
  for (JobId id = first; id < jobs_.size(); ++id) {
    const auto file = files.find(jobs_[id].first_of_file);
    const auto known = seconds.find(jobs_[id].test.id);
    if (!jobs_[id].is_companion || file == files.end() || id > file->second.last_owed ||
        known == seconds.end())
      continue;
    file->second.companions.push_back(id);
    file->second.seconds += known->second;
  }
  double allowance = least_seconds_to_split;
  for (const auto& [id, file] : files) {
    if (file.seconds >= (file.has_only_failures ? allowance : most_seconds_to_repeat)) continue;
    allowance -= file.has_only_failures ? file.seconds : 0;
    std::ranges::copy(file.companions, std::back_inserter(added.to_run));
  }
  std::ranges::sort(added.to_run);
}

// A test that failed only after others would pass without them, and prove nothing. The other tests of their
// files that are to run join them, so that no file is split by this.
void Tally::set_apart_in_order(JobId first, JobId end, Added& added) const {
  const auto& sequences = remainder_in(jobs_[first].lane).in_order;
  if (sequences.empty()) return;
  std::map<std::string_view, const Job*> by_id;
  for (JobId job = first; job < end; ++job) by_id[jobs_[job].test.id] = &jobs_[job];
  std::vector<std::vector<JobId>> found;
  std::set<JobId> apart;
  for (const auto& ids : sequences) {
    std::vector<JobId> jobs;
    for (const auto& id : ids) {
      const Job* job = by_id[id];
      if (job != nullptr && job->shape && (jobs.empty() || job->shape == jobs_[jobs[0]].shape))
        jobs.push_back(job->id);
    }
    if (std::ranges::all_of(jobs, [&](JobId job) { return jobs_[job].is_companion; })) continue;
    apart.insert(jobs.begin(), jobs.end());
    found.push_back(std::move(jobs));
  }
  std::map<JobId, std::deque<JobId>> others;  // by file
  for (const JobId job : added.to_run) {
    if (!apart.contains(job)) others[jobs_[job].first_of_file].push_back(job);
  }
  for (const auto& jobs : found) {
    auto& sequence = added.in_order.emplace_back();
    const auto add_others_before = [&](JobId job, JobId limit) {
      for (auto& rest = others[jobs_[job].first_of_file]; !rest.empty() && rest.front() < limit;
           rest.pop_front())
        sequence.push_back(rest.front());
    };
    for (const JobId job : jobs) {
      add_others_before(job, job);
      sequence.push_back(job);
    }
    for (const JobId job : jobs) add_others_before(job, end);
    apart.insert(sequence.begin(), sequence.end());
  }
  std::erase_if(added.to_run, [&](JobId job) { return apart.contains(job); });
}

// Each further round is a copy of all the lane's jobs, so that its files have their own order.
void Tally::add_rounds(JobId first, Added& added) {
  const auto count = static_cast<JobId>(jobs_.size()) - first;
  if (plan_.options.repeat < 2) return;
  const std::set<JobId> to_run(added.to_run.begin(), added.to_run.end());
  for (unsigned round = 1; round < plan_.options.repeat; ++round) {
    for (JobId original = first; original < first + count; ++original) {
      Job& job = jobs_.emplace_back(jobs_[original]);
      job.id += round * count;
      job.first_of_file += round * count;
      job.round = round;
      finished_.push_back(job.is_companion || !job.shape);
      if (to_run.contains(original)) added.to_run.push_back(job.id);
    }
  }
}

void Tally::check_companion(JobId id, const Attempt& attempt) {
  const Job& job = jobs_[id];
  const bool may_fail = job.expectation != nullptr || job.retries > 0 || attempt.crowded_out;
  if (attempt.purpose != Purpose::ordinary || !fails_run(attempt.outcome) || may_fail ||
      !remainder_in(job.lane).seconds.contains(job.test.id))
    return;
  blame_suite(
      job.lane,
      job.test.id + " had passed, and has now failed before the tests that were left: " + attempt.message,
      attempt.findings, attempt.log);
}

std::string Tally::describe_vanished() const {
  if (awaited_.empty()) return "";
  std::string text = "of the tests that had failed, these are not there to be run again:";
  for (const auto& [lane, id] : awaited_)
    text += "\n" + id + (lane.target.empty() ? "" : "  " + lane.target) +
            (lane.tool.empty() ? "" : "  " + lane.tool);
  return abridge(text, 4000);
}

}  // namespace testbay
