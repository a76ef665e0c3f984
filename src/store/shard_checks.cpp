#include "store/shard_checks.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "text/strings.hpp"

namespace testbay {
namespace {

Shard shard_of(const Record& run) { return run.start().shard.value_or(Shard{}); }

// A suite that could not be listed, or was held back by another, has no plan. Its own result says why.
std::set<std::string> unplanned_suites(const Record& run) {
  std::set<std::string> suites;
  for (const Result& result : run.results()) {
    const bool is_excused =
        result.outcome == Outcome::not_run || (result.is_of_suite() && result.outcome == Outcome::error);
    if (is_excused) suites.insert(result.lane.suite);
  }
  return suites;
}

std::string describe_difference(const LaneKey& lane, Shard first, const Division& of_first, Shard other,
                                const Division& of_other) {
  const auto where = lane.suite + (lane.target.empty() ? "" : " on " + lane.target) +
                     (lane.tool.empty() ? "" : " under " + lane.tool);
  if (of_first.tests != of_other.tests) {
    return fmt::format("the shards planned different tests: of {}, shard {} found {} and shard {} found {}",
                       where, first.label(), plural(of_first.tests, "test"), other.label(), of_other.tests);
  }
  return fmt::format(
      "the shards planned different tests: of {}, shards {} and {} found other ids, or divided them by a "
      "different --shard-history",
      where, first.label(), other.label());
}

}  // namespace

std::vector<std::string> find_missing_shards(const std::vector<const Record*>& runs) {
  if (runs.empty()) return {};
  const Shard first = shard_of(*runs[0]);
  std::vector<const Record*> latest(first.count);
  for (const Record* run : runs) {
    const Shard shard = shard_of(*run);
    if (shard.count != first.count)
      return {fmt::format("shards {} and {} are not of one run", first.label(), shard.label())};
    latest[shard.index - 1] = run;
  }
  std::vector<std::string> problems;
  std::vector<unsigned> missing;
  for (unsigned index = 1; index <= first.count; ++index) {
    const Record* run = latest[index - 1];
    if (run == nullptr) missing.push_back(index);
    if (run != nullptr && !run->complete())
      problems.push_back(
          fmt::format("shard {} did not finish: {}", shard_of(*run).label(), run->end().reason));
  }
  if (!missing.empty()) {
    problems.insert(problems.begin(), fmt::format("{} of {} {} missing", numbered("shard", missing),
                                                  first.count, missing.size() == 1 ? "is" : "are"));
  }
  return problems;
}

std::vector<std::string> find_different_plans(const std::vector<const Record*>& runs) {
  std::vector<std::pair<const Record*, std::set<std::string>>> finished;
  std::set<LaneKey> lanes;
  for (const Record* run : runs) {
    if (!run->complete()) continue;
    finished.emplace_back(run, unplanned_suites(*run));
    for (const auto& [lane, division] : run->divisions()) lanes.insert(lane);
  }
  std::vector<std::string> problems;
  for (const LaneKey& lane : lanes) {
    std::optional<std::pair<Shard, Division>> first;
    for (const auto& [run, unplanned] : finished) {
      if (unplanned.contains(lane.suite)) continue;
      const auto found = run->divisions().find(lane);
      const Division division = found == run->divisions().end() ? Division{} : found->second;
      if (!first) first = {shard_of(*run), division};
      if (division.tests == first->second.tests && division.digest == first->second.digest) continue;
      problems.push_back(describe_difference(lane, first->first, first->second, shard_of(*run), division));
      break;
    }
  }
  return problems;
}

std::vector<std::string> find_idle_suites(const std::vector<const Record*>& runs) {
  std::set<std::string> idle;
  for (const Record* run : runs) {
    for (const auto& [lane, division] : run->divisions()) {
      if (division.required && division.tests > 0 && run->start().rerun_of.empty()) idle.insert(lane.suite);
    }
  }
  for (const Record* run : idle.empty() ? std::vector<const Record*>{} : runs) {
    for (const Result& result : run->results()) {
      if (result.outcome != Outcome::skipped) idle.erase(result.lane.suite);
    }
  }
  std::vector<std::string> problems;
  problems.reserve(idle.size());
  for (const auto& suite : idle)
    problems.push_back("the suite " + suite + " is required, and ran no test in any shard");
  return problems;
}

}  // namespace testbay
