#include "run/tally.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "model/error.hpp"
#include "os/files.hpp"
#include "run/out_of_memory.hpp"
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

Tally::Tally(const Plan& plan, fs::path folder, Jobs& jobs, Experience& experience, Publish publish)
    : plan_(plan),
      folder_(std::move(folder)),
      jobs_(jobs),
      experience_(experience),
      publish_(std::move(publish)),
      stages_(plan.stages.size()) {}

Tally::LaneTally& Tally::tally_of(LaneId lane) {
  const auto first = std::ranges::find(plan_.lanes, plan_.lanes.at(lane).key, &Lane::key);
  return lanes_[static_cast<LaneId>(first - plan_.lanes.begin())];
}

JobId Tally::add_job(LaneId lane, Test test) {
  Job& job = jobs_.emplace_back();
  job.id = job.first_of_file = static_cast<JobId>(finished_.size());
  job.lane = lane;
  job.test = std::move(test);
  finished_.push_back(false);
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
  job.expectation = needs.expectation;
  job.may_fail = is_advisory(job.lane);
  job.needs_order = job.test.keeps_file_whole;
  if (!experience_.recall(job)) return;
  needs.shape.isolation = Isolation::test;
  job.shape = share(std::move(needs.shape));
}

Tally::Added Tally::add_tests(LaneId lane, std::vector<Test> tests) {
  const Selector selector(plan_, plan_.lanes.at(lane));
  const auto brought = selector.brought_along(tests);
  Added added;
  event::Listed listed{lane, {}, {}};
  std::map<std::pair<std::string, const Shape*>, JobId> files;
  std::vector<std::pair<JobId, selection::Decided>> decided;
  for (auto& test : tests) {
    Selection chosen = selector.select(test, brought.contains(test.id));
    added.tools.insert(chosen.tools.begin(), chosen.tools.end());
    if (auto* left_out = std::get_if<selection::LeftOut>(&chosen.what)) {
      if (left_out->by_request) ++stage_of(lane).left_out_by_request;
      if (plan_.list_only) listed.left_out.emplace_back(test.id, std::move(left_out->reason));
      continue;
    }
    ++stage_of(lane).selected;
    listed.ids.push_back(test.id);
    Job& job = jobs_[add_job(lane, std::move(test))];
    if (auto* verdict = std::get_if<selection::Decided>(&chosen.what)) {
      decided.emplace_back(job.id, std::move(*verdict));
      continue;
    }
    equip(job, std::move(std::get<selection::Runs>(chosen.what)));
    job.first_of_file = files.emplace(std::pair(job.test.file, job.shape.get()), job.id).first->second;
    if (!plan_.list_only) added.to_run.push_back(job.id);
  }
  publish_(std::move(listed));
  for (const auto& [job, verdict] : decided) {
    finish(job, verdict.outcome, verdict.message);
    added.decided.emplace_back(job, fails_run(verdict.outcome));
    if (verdict.lacks_gpus && verdict.outcome == Outcome::error && !is_advisory(lane))
      setup_status_ = exit_status::setup;
    if (verdict.lacks_gpus && verdict.outcome == Outcome::skipped) ++stage_of(lane).short_of_gpus;
  }
  return added;
}

void Tally::block(LaneId lane, const std::string& reason) {
  const Suite& suite = plan_.lanes[lane].suite;
  std::set<std::string> ids;
  for (const auto& name : suite.only.empty() || suite.tests.empty() ? suite.tests : suite.only)
    ids.insert(suite.name + "::" + printable_name(name));
  if (ids.empty()) ids = {suite.name};
  publish_(event::Listed{lane, {ids.begin(), ids.end()}, {}});
  for (const auto& id : ids) {
    Test test;
    test.id = id;
    finish(add_job(lane, std::move(test)), Outcome::not_run, reason);
  }
}

void Tally::count_failure(LaneId lane) {
  ++stage_of(lane).failures;
  if (is_advisory(lane)) return;
  stage_of(lane).blocks = true;
  ++failures_;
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
  if (const Expectation* expected = jobs_[job].expectation;
      expected != nullptr && result.outcome == Outcome::passed) {
    result.outcome = Outcome::failed;
    result.message = "passed, though an override expects " + expected->describe();
  }
  if (fails_run(result.outcome)) count_failure(jobs_[job].lane);
  if (result.outcome != Outcome::skipped && result.outcome != Outcome::not_run)
    ++stage_of(jobs_[job].lane).ran;
  newly_finished_.emplace_back(job, fails_run(result.outcome) || result.outcome == Outcome::not_run);
  for (const auto& finding : result.findings) tally_of(jobs_[job].lane).claimed.insert(finding.key());
  experience_.learn(jobs_[job], result);
  publish_result(job, std::move(result));
}

void Tally::publish_result(JobId job, Result result) {
  result.lane = plan_.lanes[jobs_[job].lane].key;
  result.id = jobs_[job].test.id;
  result.advisory = is_advisory(jobs_[job].lane);
  if (!result.findings.empty()) prepare_findings(result.findings, folder_ / result.log, plan_.base());
  for (auto& attempt : result.attempts) {
    if (!attempt.findings.empty()) prepare_findings(attempt.findings, folder_ / attempt.log, plan_.base());
  }
  publish_(event::Finished{job, std::move(result)});
}

void Tally::blame_suite(LaneId lane_id, const std::string& message, std::vector<Finding> findings,
                        const std::string& log) {
  LaneTally& lane = tally_of(lane_id);
  if (!lane.own_job) {
    Test own;
    own.id = plan_.lanes[lane_id].key.suite;
    publish_(event::Listed{lane_id, {own.id}, {}});
    lane.own_job = add_job(lane_id, std::move(own));
    finished_.back() = true;
    lane.own_result.log = log;
    count_failure(lane_id);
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
  if (!is_advisory(lane) || status == exit_status::usage) setup_status_ = std::max(setup_status_, status);
  blame_suite(lane, message, {}, log);
}

void Tally::keep_unclaimed(LaneId lane, std::vector<Finding> findings, const std::string& log) {
  for (auto& finding : findings) {
    // An allocation that neighbours made fail is not expected to fail again.
    if (finding.kind == finding_kind::api_error && is_out_of_memory(finding.message)) continue;
    tally_of(lane).unclaimed.emplace_back(std::move(finding), log);
  }
}

void Tally::count_tool_instance(LaneId lane, bool checked_anything, const std::string& log) {
  if (checked_anything) {
    tools_that_checked_.insert(plan_.lanes[lane].key.tool);
  } else {
    tally_of(lane).unchecked_logs.push_back(log);
  }
}

void Tally::report_unchecked() {
  for (const auto& [lane, tally] : lanes_) {
    if (!tally.claimed.empty()) tools_that_checked_.insert(plan_.lanes[lane].key.tool);
  }
  for (const auto& [lane, tally] : lanes_) {
    const auto& logs = tally.unchecked_logs;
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

void Tally::end_lane(LaneId lane) {
  LaneTally& tally = tally_of(lane);
  for (const auto& [finding, log] : std::exchange(tally.unclaimed, {})) {
    if (tally.claimed.contains(finding.key())) continue;
    blame_suite(lane, "in a batch of tests, and not traced to one of them: " + finding.message, {finding},
                log);
  }
}

std::string Tally::shortfall_of(std::size_t stage) const {
  const StageTally& tally = stages_[stage];
  if (tally.short_of_gpus > 0)
    return plural(tally.short_of_gpus, "test") + " needed more GPUs than there are";
  const bool none_was_asked_for = tally.selected == 0 && tally.left_out_by_request > 0;
  return tally.ran > 0 || tally.failures > 0 || none_was_asked_for ? "" : "it ran no test";
}

int Tally::conclude() {
  report_unchecked();
  std::size_t short_of_gpus = 0;
  std::size_t ran = 0;
  for (const StageTally& stage : stages_) {
    short_of_gpus += stage.short_of_gpus;
    ran += stage.ran;
  }
  if (short_of_gpus > 0)
    publish_(event::Note{plural(short_of_gpus, "test") + " skipped for needing more GPUs than there are"});
  if (setup_status_ != 0) return setup_status_;
  if (failures_ > 0) return exit_status::failed;
  const auto is_unfinished = [&](const Job& job) {
    return !finished_[job.id] && (plan_.list_only || !job.may_fail);
  };
  const bool any_unfinished = std::ranges::any_of(jobs_, is_unfinished);
  if (plan_.list_only) return any_unfinished ? exit_status::ok : exit_status::no_tests;
  if (any_unfinished) return exit_status::failed;
  return ran > 0 ? exit_status::ok : exit_status::no_tests;
}

}  // namespace testbay
