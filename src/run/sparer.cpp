#include "run/sparer.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "code/digest.hpp"
#include "model/history.hpp"
#include "os/explain.hpp"

namespace testbay {
namespace {

// Linux allows one argument or variable 128 KiB, and the tool may pass the names on in one.
constexpr std::size_t most_bytes_of_names = 100'000;

std::set<std::uint64_t> outlines_in(const LaunchRecord& record) {
  std::set<std::uint64_t> outlines;
  for (const Launches& launches : record.launches) outlines.insert(launches.outline);
  return outlines;
}

// With no id, it voids the passes of every test.
std::uint64_t failure_key(const LaneKey& lane, const std::string& id) {
  return guard::Digest().add("failed").add(lane.suite).add(lane.tool).add(id).value();
}

// A race may show in only some runs. So launches that have had a finding are not cleared by a later pass.
std::uint64_t finding_key(std::uint64_t pass_key) {
  return guard::Digest().add("found").add(pass_key).value();
}

}  // namespace

std::optional<LaneId> Sparer::recorder_of(LaneId id) const {
  const Lane& lane = lanes_[id];
  const auto recorder = std::ranges::find_if(lanes_, [&](const Lane& other) {
    return lane.follows_records && other.key == LaneKey{lane.key.suite, lane.key.target, "guard"} &&
           other.suite.paths == lane.suite.paths;
  });
  return recorder == lanes_.end() ? std::nullopt : std::optional<LaneId>(recorder - lanes_.begin());
}

void Sparer::explain_job(const Job& job, const std::string& what) const {
  explain([&] { return fmt::format("{} under {} {}", job.test.id, lanes_[job.lane].key.tool, what); });
}

void Sparer::add_outside(JobId id, const LaunchRecord& record) {
  const Job& job = jobs_[id];
  if (lanes_[job.lane].follows_records) {
    notes_[job.lane].outside_outlines.merge(outlines_in(record));
  } else if (plan_.options.uses_records()) {
    notes_[job.lane].tests[job.test.id].launches.outside.add(record);
  }
}

void Sparer::add_result(const Job& job, const Result& result) {
  if (result.has_failed() && is_compute_sanitizer(result.lane.tool)) {
    // One that has not failed alone may need any other test to fail again.
    const auto is_alone = [](const Attempt& attempt) {
      return attempt.position == 0 && fails_run(attempt.outcome);
    };
    const bool is_own = !result.is_of_suite() && std::ranges::any_of(result.attempts, is_alone);
    clean_.earned.insert(failure_key(result.lane, is_own ? result.id : ""));
  }
  if (!plan_.options.uses_records()) return;
  if (result.is_of_suite()) failed_outside_tests_.insert(result.lane);
  if (result.outcome == Outcome::findings && !result.is_of_suite() &&
      !lanes_[job.lane].tool_fingerprint.empty()) {
    if (const Recorded* recorded = record_of(job))
      clean_.earned.insert(finding_key(pass_keys(job, *recorded)[0]));
  }
  if (const auto candidate = candidates_.find(job.id); candidate != candidates_.end()) {
    const std::string flaw = why_not_clean(result, *candidate->second.recorded);
    candidate->second.is_clean = flaw.empty();
    if (!flaw.empty()) explain_job(job, "is not remembered: " + flaw);
  }
  if (lanes_[job.lane].follows_records || result.attempts.empty() || !result.attempts[0].launches) return;
  Recorded& recorded = notes_[job.lane].tests[job.test.id];
  recorded.launches.own = *result.attempts[0].launches;
  recorded.arch = arch_of(result, plan_.devices());
  recorded.has_passed = result.outcome == Outcome::passed && result.attempts.size() == 1;
}

std::string Sparer::why_not_clean(const Result& result, const Recorded& recorded) const {
  if (result.outcome != Outcome::passed || result.attempts.size() != 1) return "it did not pass at once";
  if (!result.unchecked.empty()) return result.unchecked;
  if (arch_of(result, plan_.devices()) != recorded.arch) return "it was recorded on another architecture";
  const auto& seen = result.attempts[0].launches;
  const Kernel* unseen =
      first_unseen(recorded.launches.own, seen ? outlines_in(*seen) : std::set<std::uint64_t>());
  return unseen == nullptr ? "" : "it launched " + unseen->name + " otherwise than when it was recorded";
}

std::string Sparer::why_it_must_run(const Job& job, const Recorded* recorded) const {
  if (job.always_check) return "it has always_check";
  if (job.must_pass || job.failed_before || job.failed_in) return "it failed last time";
  if (job.expectation != nullptr) return "it is expected to fail";
  if (job.test.ordering && job.test.ordering->takes_turns) return "other tests depend on it, or it on them";
  if (plan_.options.repeat > 1) return "it is to be repeated";
  if (recorded == nullptr || !recorded->has_passed) return "it has not been recorded in a pass under guard";
  if (failed_outside_tests_.contains({lanes_[job.lane].key.suite, lanes_[job.lane].key.target, "guard"}))
    return "its suite has failed under guard";
  return recorded->launches.doubt();
}

// The id of the last run in which it, or another test that it may have set up, has failed under this tool.
std::string Sparer::last_failure_of(const Job& job) const {
  std::string last;
  for (const std::string& id : {job.test.id, std::string()}) {
    if (const std::string* run = clean_.run_with(failure_key(lanes_[job.lane].key, id)))
      last = std::max(last, *run);
  }
  return last;
}

const Sparer::Recorded* Sparer::record_of(const Job& job) {
  const auto recorder = recorder_of(job.lane);
  if (!recorder) return nullptr;
  const auto& tests = notes_[*recorder].tests;
  return tests.contains(job.test.id) ? &tests.at(job.test.id) : nullptr;
}

std::uint64_t Sparer::setup_of(const Job& job, const Recorded& recorded) const {
  const Lane& lane = lanes_[job.lane];
  return guard::Digest().add(lane.tool_fingerprint).add(lane.key.suite).add(recorded.arch).value();
}

std::vector<std::uint64_t> Sparer::pass_keys(const Job& job, const Recorded& recorded) {
  return clean_keys(setup_of(job, recorded), files_.digest_of(lanes_[job.lane], job.test), recorded.launches);
}

std::optional<Spared> Sparer::spare(const Job& job) {
  const Lane& lane = lanes_[job.lane];
  if (!recorder_of(job.lane) || job.is_satisfied) return std::nullopt;
  const Recorded* recorded = record_of(job);
  if (const std::string doubt = why_it_must_run(job, recorded); recorded == nullptr || !doubt.empty()) {
    explain_job(job, "runs: " + doubt);
    return std::nullopt;
  }
  std::string reason = why_not_needed(lane.tool->traits().need, recorded->launches, lane.checks_only_own);
  if (!reason.empty() && last_failure_of(job).empty()) return Spared{"", std::move(reason)};
  return lane.tool_fingerprint.empty() ? std::nullopt : carry_over(job, *recorded);
}

std::optional<Spared> Sparer::carry_over(const Job& job, const Recorded& recorded) {
  const Lane& lane = lanes_[job.lane];
  std::vector<std::uint64_t> keys = pass_keys(job, recorded);
  if (const std::string* run = clean_.run_with(finding_key(keys[0]))) {
    explain_job(job, "runs: the same launches had a finding in run " + *run);
    return std::nullopt;
  }
  const auto unknown =
      std::ranges::find(keys, nullptr, [&](std::uint64_t key) { return clean_.run_with(key); });
  const bool is_known = unknown == keys.end();
  if (is_known && *clean_.run_with(keys[0]) > last_failure_of(job))
    return Spared{*clean_.run_with(keys[0]), ""};
  explain([&] {
    if (is_known)
      return fmt::format("{} under {} runs: run {} has had a failure since", job.test.id, lane.key.tool,
                         last_failure_of(job));
    std::string text =
        fmt::format("{} under {} runs: no clean run had its {}; tool {:x}, file {:x}", job.test.id,
                    lane.key.tool, unknown == keys.begin() ? "launches" : "fixtures", setup_of(job, recorded),
                    files_.digest_of(lane, job.test));
    for (const Launches& some :
         (unknown == keys.begin() ? recorded.launches.own : recorded.launches.outside).launches)
      text +=
          fmt::format(", {} {:x}", some.kernel ? cut(some.kernel->name, "<").first : "copies", some.digest);
    return text;
  });
  candidates_[job.id] = {&recorded, std::move(keys)};
  return std::nullopt;
}

// Those of the most tests come first. A name that the user's code has too stays checked.
std::vector<Kernel> Sparer::kernels_to_leave_out(LaneId id) const {
  const Lane& lane = lanes_[id];
  const auto recorder = recorder_of(id);
  if (!recorder || !notes_.contains(*recorder)) return {};
  const ToolNeed need = lane.tool->traits().need;
  std::map<KernelId, std::pair<std::size_t, const Kernel*>> uses;
  std::set<KernelId> checked;
  for (const auto& [test, recorded] : notes_.at(*recorder).tests) {
    for (const LaunchRecord* record : {&recorded.launches.own, &recorded.launches.outside}) {
      for (const Launches& launches : record->launches) {
        const Kernel* kernel = launches.kernel.get();
        if (kernel == nullptr || kernel->symbol.empty()) continue;
        if (is_to_be_checked(launches, need, lane.checks_only_own)) checked.insert(kernel->id);
        uses[kernel->id] = {uses[kernel->id].first + 1, kernel};
      }
    }
  }
  std::vector<Kernel> kernels;
  for (const auto& [kernel, use] : uses) {
    if (!checked.contains(kernel)) kernels.push_back(*use.second);
  }
  std::ranges::stable_sort(kernels, std::greater(),
                           [&](const Kernel& kernel) { return uses[kernel.id].first; });
  std::size_t bytes = 0;
  std::erase_if(kernels, [&](const Kernel& kernel) {
    return (bytes += kernel.symbol.size() + 32) > most_bytes_of_names;
  });
  return kernels;
}

// A finding outside the tests may be from any of their fixtures, or from a batch that no one test explains.
void Sparer::conclude() {
  for (const auto& [id, candidate] : candidates_) {
    const LaneId lane = jobs_[id].lane;
    if (!candidate.is_clean || failed_outside_tests_.contains(lanes_[lane].key)) continue;
    const bool has_seen_outside =
        first_unseen(candidate.recorded->launches.outside, notes_[lane].outside_outlines) == nullptr;
    clean_.earned.insert(candidate.keys.begin(),
                         has_seen_outside ? candidate.keys.end() : candidate.keys.begin() + 1);
  }
}

}  // namespace testbay
