#include "store/remainder.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "os/files.hpp"
#include "store/model_json.hpp"

namespace testbay {
namespace {

bool has_failed(const Result& result) { return fails_run(result.outcome) && !result.tolerated; }

void keep_in_order(const Result& result, std::vector<std::string>& in_order) {
  if (result.culprits.empty()) return;
  std::erase(in_order, result.id);
  for (const auto& id : result.culprits) {
    if (std::ranges::count(in_order, id) == 0 && id != result.id) in_order.push_back(id);
  }
  in_order.push_back(result.id);
}

}  // namespace

Remainder remainder_of(const Record& record) {
  Remainder remainder = record.carried();
  // A rerun in which no test fails has reported those that it could not find.
  const bool has_told_all = std::ranges::none_of(
      record.results(), [](const Result& result) { return has_failed(result) && !result.is_of_suite(); });
  for (auto& [key, lane] : remainder.lanes) {
    if (record.complete()) lane.in_order.clear();
    if (record.complete() && has_told_all) lane.failed.clear();
  }
  std::set<std::string> suites;
  std::set<std::string> open_suites;
  std::set<LaneKey> broken;
  for (const Result& result : record.results()) {
    Remainder::OfLane& lane = remainder.lanes[result.lane];
    suites.insert(result.lane.suite);
    if (result.outcome != Outcome::not_run && !has_failed(result)) {
      lane.settled.insert(result.id);
      lane.failed.erase(result.id);
      remainder.any_ran = remainder.any_ran || result.outcome != Outcome::skipped;
      continue;
    }
    open_suites.insert(result.lane.suite);
    if (!has_failed(result)) continue;
    if (result.is_of_suite()) broken.insert(result.lane);
    if (!result.is_of_suite()) lane.failed.insert(result.id);
    keep_in_order(result, lane.in_order);
  }
  // A crash at exit or a wider fixture's teardown may show only after the tests that have passed.
  for (const LaneKey& key : broken) remainder.lanes[key].settled.clear();
  for (const auto& [key, lane] : remainder.lanes) {
    if (!lane.failed.empty()) open_suites.insert(key.suite);
  }
  if (record.complete())
    std::ranges::set_difference(suites, open_suites,
                                std::inserter(remainder.settled_suites, remainder.settled_suites.end()));
  return remainder;
}

void write_remainder(const Remainder& remainder, const fs::path& file) { write_file(file, dump(remainder)); }

Remainder read_remainder(const fs::path& file) {
  const auto text = read_file(file);
  if (!text) throw_errno("read " + file.string());
  return Json::parse(*text).get<Remainder>();
}

}  // namespace testbay
