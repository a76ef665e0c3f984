#include "jobs/history_advisor.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "text/printable.hpp"
#include "text/strings.hpp"

namespace testbay {
namespace {

// A peak varies from run to run, and with what the worker's earlier tests have loaded.
std::uint64_t with_margin(std::uint64_t bytes) { return bytes + bytes / 16; }

// A test that has failed may not have got to all its launches.
void learn_kernels(const Result& result, Past& past) {
  std::set<std::string> names;
  if (result.outcome != Outcome::passed) names.insert(past.kernels.begin(), past.kernels.end());
  for (const Attempt& attempt : result.attempts) {
    if (!attempt.launches) continue;
    for (const Launches& launches : attempt.launches->launches) {
      // The template arguments of torch's kernels would be most of the file.
      if (const auto& kernel = launches.kernel)
        names.emplace(kernel->is_vendors ? cut(kernel->name, "<").first : std::string_view(kernel->name));
    }
  }
  past.kernels.assign(names.begin(), names.end());
}

}  // namespace

std::vector<std::string> HistoryAdvisor::keys_of(const Job& job) const {
  const LaneKey& lane = lanes_[job.lane].key;
  std::vector<std::string_view> archs;
  for (const auto index : job.shape->devices) {
    if (std::ranges::count(archs, plan_.devices()[index].arch) == 0)
      archs.push_back(plan_.devices()[index].arch);
  }
  if (archs.empty()) archs.push_back(cpu_arch);
  std::vector<std::string> keys;
  keys.reserve(archs.size());
  for (const auto arch : archs) keys.push_back(History::key(arch, lane.tool, lane.suite, job.test.id));
  return keys;
}

bool HistoryAdvisor::recall(Job& job) const {
  if (history_.empty()) return false;
  bool needs_own_process = false;
  for (const auto& key : keys_of(job)) {
    const Past* past = history_.find(key);
    if (past == nullptr) continue;
    job.seconds = std::max(job.seconds, past->seconds);
    job.failed_before = job.failed_before || past->failed;
    job.skipped_before = job.skipped_before || past->skipped;
    job.needs_order = job.needs_order || past->needs_order;
    if (job.passed_from == 0) job.passed_from = past->passed_from;
    job.demand.cover({with_margin(past->gpu_memory), 0, past->alone && job.demand.declared == 0});
    needs_own_process = needs_own_process || past->needs_own_process;
  }
  return needs_own_process;
}

std::size_t HistoryAdvisor::recall_kernels(LaneId lane, std::vector<Test>& tests) const {
  std::set<std::string_view> archs;
  for (const Device& device : plan_.devices()) archs.insert(device.arch);
  std::size_t unrecorded = 0;
  for (Test& test : tests) {
    bool is_recorded = false;
    for (const std::string_view arch : archs) {
      const Past* past = history_.find(History::key(arch, "guard", lanes_[lane].key.suite, test.id));
      if (past != nullptr) test.kernels = std::move(test.kernels) + past->kernels;
      is_recorded = is_recorded || past != nullptr;
    }
    unrecorded += is_recorded ? 0 : 1;
  }
  return unrecorded;
}

void HistoryAdvisor::learn(const Job& job, const Result& result) {
  if (result.attempts.empty() || result.outcome == Outcome::not_run) return;
  const LaneKey& lane = lanes_[job.lane].key;
  const auto key = History::key(arch_of(result, plan_.devices()), lane.tool, lane.suite, job.test.id);
  if (!history_.empty()) {
    for (const auto& other : keys_of(job)) {
      const Past* elsewhere = history_.find(other);
      if (elsewhere != nullptr && elsewhere->failed) history_.revise(other).failed = false;
    }
  }
  Past& past = history_.revise(key);
  past.failed = fails_run(result.outcome);
  if (lane.tool == "guard") learn_kernels(result, past);
  past.skipped =
      result.outcome == Outcome::skipped && result.confirmed && job.shape->isolation != Isolation::test;
  // It spares one failure its trial in order, and no more: the test may have changed since it passed.
  const Attempt& first = result.attempts[0];
  if (first.outcome != Outcome::passed || first.split_at != 0)
    past.passed_from = first.outcome == Outcome::passed ? first.split_at : 0;
  // The first test in a worker pays for the context, so a short one looks long.
  const bool is_inflated =
      std::ranges::all_of(result.attempts, [](const Attempt& a) { return a.position == 0; }) &&
      job.shape->isolation == Isolation::reuse && job.shape->gpus > 0 && past.seconds &&
      result.seconds > *past.seconds && result.seconds < *past.seconds + 3;
  // So does a trial, which is why the first attempt speaks for a test that has had some.
  if (!is_inflated) past.add_time(first.position > 0 ? first.seconds : result.seconds);
  totals_.resize(lanes_.size());
  totals_[job.lane] += past.seconds.value_or(0);

  std::uint64_t peak = 0;
  bool was_crowded_out = false;
  for (const auto& attempt : result.attempts) {
    if (!attempt.crowded_out) peak = std::max(peak, attempt.gpu_memory);
    was_crowded_out = was_crowded_out || attempt.crowded_out;
  }
  // A sample can miss a short peak, so one low reading does not undo a high one.
  past.gpu_memory = std::max(peak, past.gpu_memory - past.gpu_memory / 32);
  // Nothing was measured, or what was did not keep it from being crowded out again.
  constexpr std::uint64_t more_than_a_context = 1ULL << 30U;
  if (was_crowded_out) past.alone = peak < more_than_a_context || job.demand.bytes >= peak;
}

void HistoryAdvisor::learn_order(const Job& job) {
  for (const auto& key : keys_of(job)) history_.revise(key).needs_order = true;
}

void HistoryAdvisor::learn_to_isolate(const Job& job) {
  for (const auto& key : keys_of(job)) history_.revise(key).needs_own_process = true;
}

std::string HistoryAdvisor::total_key(LaneId id) const {
  const Lane& lane = lanes_[id];
  const auto& shard = plan_.options.shard;
  const auto asked_for =
      fmt::format("all of: {} -k {} -- {}{}", join(lane.suite.paths, " "), plan_.options.filter,
                  join(lane.suite.args, " "), shard ? " in shard " + shard->label() : "");
  const auto arch = lane.devices.empty() ? cpu_arch : std::string_view(plan_.devices()[lane.devices[0]].arch);
  return History::key(arch, lane.key.tool, lane.key.suite, printable_name(asked_for));
}

std::optional<double> HistoryAdvisor::recall_total(LaneId lane) const {
  if (plan_.options.remainder) return std::nullopt;
  const Past* past = history_.find(total_key(lane));
  return past == nullptr ? std::nullopt : past->seconds;
}

void HistoryAdvisor::learn_totals() {
  if (plan_.options.remainder) return;
  for (LaneId lane = 0; lane < totals_.size(); ++lane) {
    if (totals_[lane] > 0) history_.revise(total_key(lane)).seconds = totals_[lane];
  }
}

Names HistoryAdvisor::recall_left_out(LaneId lane) const {
  const Past* past = history_.find(total_key(lane));
  return past == nullptr ? Names() : past->kernels;
}

void HistoryAdvisor::learn_left_out(LaneId lane, Names symbols) {
  if (symbols != recall_left_out(lane)) history_.revise(total_key(lane)).kernels = std::move(symbols);
}

}  // namespace testbay
