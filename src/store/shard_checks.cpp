#include "store/shard_checks.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "text/strings.hpp"

namespace testbay {
namespace {

Shard shard_of(const Record& run) { return run.start().shard.value_or(Shard{}); }

// A suite that could not be listed, or was blocked by another, has no plan to compare. Its result says why.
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
      "different --shard-history; all need the same --seed too",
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

Result shards_error(const std::vector<std::string>& problems) {
  return error_result({"shards", "", ""}, join(problems, "\n"));
}

std::vector<Result> find_unproven_suites(const std::vector<const Record*>& runs, const Remainder& before) {
  std::set<std::string> idle;
  std::set<LaneKey> lanes;
  std::map<std::string, bool> tools_checked;
  for (const Record* run : runs) {
    for (const auto& [lane, division] : run->divisions()) {
      if (division.required && division.tests > 0) idle.insert(lane.suite);
      lanes.insert(lane);
    }
    for (const auto& [tool, checked] : run->end().tools_checked) tools_checked[tool] |= checked;
  }
  for (const Record* run : runs) {
    for (const Result& result : run->results()) {
      if (result.outcome != Outcome::skipped) idle.erase(result.lane.suite);
    }
  }
  for (const auto& [key, lane] : before.lanes) {
    if (lane.settled.empty()) continue;
    idle.erase(key.suite);
    tools_checked.erase(key.tool);
  }
  std::vector<Result> errors;
  errors.reserve(idle.size());
  for (const auto& suite : idle)
    errors.push_back(error_result({suite, "", ""}, "the suite is required, and it ran no test in any shard"));
  for (const LaneKey& lane : lanes) {
    if (tools_checked.contains(lane.tool) && !tools_checked[lane.tool])
      errors.push_back(error_result(
          lane, "nothing was checked by " + lane.tool + " in any shard: their tests never used CUDA"));
  }
  return errors;
}

}  // namespace testbay
