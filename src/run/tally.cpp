#include "run/tally.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "model/error.hpp"
#include "os/files.hpp"
#include "text/printable.hpp"
#include "text/strings.hpp"
#include "tools/sanitizer_report.hpp"
#include "tools/source.hpp"

namespace testbay {
namespace {

constexpr std::size_t most_suite_messages = 20;

void prepare_findings(std::vector<Finding>& findings, const fs::path& log, const fs::path& base) {
  for (auto& finding : findings) {
    if (finding.kind == finding_kind::device_assert)
      locate_device_assert(finding, read_file(log).value_or(""));
    attach_source(finding, base);
  }
}

}  // namespace

Tally::Tally(const Plan& plan, fs::path folder, Jobs& jobs, Publish publish)
    : plan_(plan),
      folder_(std::move(folder)),
      jobs_(jobs),
      publish_(std::move(publish)),
      lanes_(plan.lanes.size()) {}

JobId Tally::add_job(LaneId lane, Test test) {
  const auto id = static_cast<JobId>(jobs_.size());
  jobs_.push_back({id, lane, id, plan_.lanes[lane].isolation, std::move(test)});
  finished_.push_back(false);
  return id;
}

std::vector<JobId> Tally::add_tests(LaneId lane, std::vector<Test> tests) {
  const LaneKey& key = plan_.lanes.at(lane).key;
  const auto first = static_cast<JobId>(jobs_.size());
  event::Listed listed{lane, {}, {}};
  std::unordered_map<std::string, JobId> files;
  for (auto& test : tests) {
    // A module that cannot be imported may hold tests that the filter wants.
    if (test.outcome != Outcome::error &&
        !plan_.filter.matches({test.id, key.suite, key.tool, "", "", test.tags})) {
      if (plan_.list_only) listed.left_out.emplace_back(test.id, "not selected by -k");
      continue;
    }
    listed.ids.push_back(test.id);
    Job& job = jobs_[add_job(lane, std::move(test))];
    job.first_of_file = files.emplace(job.test.file, job.id).first->second;
  }
  publish_(std::move(listed));

  std::vector<JobId> to_run;
  for (JobId job = first; job < jobs_.size(); ++job) {
    if (const auto outcome = jobs_[job].test.outcome) {
      finish(job, *outcome, jobs_[job].test.message);
    } else if (!plan_.list_only) {
      to_run.push_back(job);
    }
  }
  return to_run;
}

void Tally::finish(JobId job, Outcome outcome, const std::string& message, const std::string& log) {
  Result result;
  result.outcome = outcome;
  result.message = message;
  result.log = log;
  finish(job, std::move(result));
}

void Tally::finish(JobId job, Result result) {
  if (finished_.at(job)) return;
  finished_[job] = true;
  if (fails_run(result.outcome)) ++failures_;
  if (result.outcome == Outcome::passed || result.outcome == Outcome::xfailed) ++passes_;
  for (const auto& finding : result.findings) lanes_[jobs_[job].lane].claimed.insert(finding.key());
  publish_result(job, std::move(result));
}

void Tally::publish_result(JobId job, Result result) {
  result.lane = plan_.lanes[jobs_[job].lane].key;
  result.id = jobs_[job].test.id;
  if (!result.findings.empty()) prepare_findings(result.findings, folder_ / result.log, plan_.base);
  for (auto& attempt : result.attempts) {
    if (!attempt.findings.empty()) prepare_findings(attempt.findings, folder_ / attempt.log, plan_.base);
  }
  publish_(event::Finished{job, std::move(result)});
}

void Tally::blame_suite(LaneId lane_id, const std::string& message, std::vector<Finding> findings,
                        const std::string& log) {
  LaneTally& lane = lanes_.at(lane_id);
  if (!lane.own_job) {
    Test own;
    own.id = plan_.lanes[lane_id].key.suite;
    publish_(event::Listed{lane_id, {own.id}, {}});
    lane.own_job = add_job(lane_id, std::move(own));
    finished_.back() = true;
    lane.own_result.log = log;
    ++failures_;
  }
  // Each worker is likely to meet the same trouble.
  Result& result = lane.own_result;
  std::erase_if(findings, [&](const Finding& f) {
    return std::ranges::count(result.findings, f.key(), &Finding::key) > 0;
  });
  const bool is_new =
      lane.messages.size() < most_suite_messages && lane.messages.emplace(cut(message, "\n").first).second;
  if (!is_new && findings.empty()) return;
  if (is_new) result.message += (result.message.empty() ? "" : "\n") + message;
  for (const auto& finding : findings) lane.claimed.insert(finding.key());
  add_findings(result.findings, std::move(findings));
  result.outcome = has_fault(result.findings) ? Outcome::findings : Outcome::error;
  publish_result(*lane.own_job, result);
}

void Tally::fail_setup(LaneId lane, int status, const std::string& message, const std::string& log) {
  setup_status_ = std::max(setup_status_, status);
  blame_suite(lane, message, {}, log);
}

void Tally::keep_unclaimed(LaneId lane, std::vector<Finding> findings, const std::string& log) {
  for (auto& finding : findings) lanes_.at(lane).unclaimed.emplace_back(std::move(finding), log);
}

void Tally::count_tool_instance(LaneId lane, bool checked_anything, const std::string& log) {
  if (checked_anything) {
    tools_that_checked_.insert(plan_.lanes[lane].key.tool);
  } else {
    lanes_[lane].unchecked_logs.push_back(log);
  }
}

void Tally::report_unchecked() {
  for (LaneId lane = 0; lane < lanes_.size(); ++lane) {
    if (!lanes_[lane].claimed.empty()) tools_that_checked_.insert(plan_.lanes[lane].key.tool);
  }
  for (LaneId lane = 0; lane < lanes_.size(); ++lane) {
    const auto& logs = lanes_[lane].unchecked_logs;
    const LaneKey& key = plan_.lanes[lane].key;
    if (logs.empty()) continue;
    std::vector<std::string> workers;
    workers.reserve(logs.size());
    for (const auto& log : logs) workers.emplace_back(cut(fs::path(log).filename().native(), ".").first);
    const auto what =
        fmt::format("nothing was checked by {} in {} of {} ({}): their tests never used CUDA", key.tool,
                    plural(logs.size(), "worker"), key.suite, fit(join(workers, ", "), 200));
    if (tools_that_checked_.contains(key.tool)) {
      publish_(event::Note{what});
    } else {
      blame_suite(lane, what + "\nNo other worker did either, so this run proves nothing about any kernel.",
                  {}, logs[0]);
    }
  }
}

int Tally::conclude() {
  for (LaneId lane = 0; lane < lanes_.size(); ++lane) {
    for (const auto& [finding, log] : lanes_[lane].unclaimed) {
      if (lanes_[lane].claimed.contains(finding.key())) continue;
      blame_suite(lane, "in a batch of tests, and not traced to one of them: " + finding.message, {finding},
                  log);
    }
  }
  report_unchecked();
  if (setup_status_ != 0) return setup_status_;
  const auto unfinished = std::ranges::count(finished_, false);
  if (failures_ > 0) return exit_status::failed;
  if (plan_.list_only) return unfinished > 0 ? exit_status::ok : exit_status::no_tests;
  if (unfinished > 0) return exit_status::failed;
  return passes_ > 0 ? exit_status::ok : exit_status::no_tests;
}

}  // namespace testbay
