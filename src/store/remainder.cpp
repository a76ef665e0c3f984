#include "store/remainder.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "os/files.hpp"
#include "store/model_json.hpp"

namespace testbay {
namespace {

using Sequence = std::vector<std::string>;

bool in_same_worker(const Attempt& a, const Attempt& b) { return a.slot == b.slot && a.worker == b.worker; }

// What has to run before it, for it to fail again.
Sequence predecessors_of(const Result& result, const Record& record) {
  if (result.outcome != Outcome::findings || result.confirmed || result.attempts.size() < 2)
    return result.culprits;
  const Attempt& failure = result.attempts[0];
  std::map<std::uint32_t, std::string> earlier;
  for (const Result& other : record.results()) {
    for (const Attempt& attempt : other.attempts) {
      if (in_same_worker(attempt, failure) && attempt.position < failure.position)
        earlier[attempt.position] = other.id;
    }
  }
  Sequence ids;
  ids.reserve(earlier.size());
  for (auto& [position, id] : earlier) ids.push_back(std::move(id));
  return ids;
}

// Sequences that share a test become one, since a job runs in one order only.
void keep_in_order(Sequence earlier, const std::string& id, std::vector<Sequence>& sequences) {
  std::erase(earlier, id);
  if (earlier.empty()) return;
  earlier.push_back(id);
  Sequence joint;
  std::erase_if(sequences, [&](const Sequence& other) {
    if (std::ranges::find_first_of(other, earlier) == other.end()) return false;
    joint.insert(joint.end(), other.begin(), other.end());
    return true;
  });
  std::erase(joint, id);
  for (auto& next : earlier) {
    if (std::ranges::count(joint, next) == 0) joint.push_back(std::move(next));
  }
  sequences.push_back(std::move(joint));
}

void reopen(Remainder::OfLane& lane, const std::string& id) {
  lane.settled.erase(id);
  lane.unfinished.insert(id);
}

// A crash at exit or a wider fixture's teardown may show only after the tests that have passed. The lane with
// neither target nor tool stands for the whole suite.
void reopen_for(const LaneKey& broken, Remainder& remainder) {
  for (auto& [key, lane] : remainder.lanes) {
    if (key == broken || broken == LaneKey{key.suite, "", ""})
      lane.unfinished.merge(std::exchange(lane.settled, {}));
  }
}

}  // namespace

std::vector<const Result*> unwitnessed_passes(const Record& record) {
  if (record.has_ended()) return {};
  std::set<std::string> open_suites;
  std::map<SlotId, const Attempt*> last_attempts;
  for (const Result& result : record.results()) {
    if (result.outcome == Outcome::not_run) open_suites.insert(result.lane.suite);
    for (const Attempt& attempt : result.attempts) {
      const Attempt*& last = last_attempts[attempt.slot];
      if (last == nullptr || attempt.at >= last->at) last = &attempt;
    }
  }
  // A span is journalled only when what follows it has ended too.
  for (const event::Span& span : record.spans()) {
    const auto last = last_attempts.find(span.slot);
    if (last != last_attempts.end() && span.to > last->second->at) last_attempts.erase(last);
  }
  std::vector<const Result*> passes;
  for (const Result& result : record.results()) {
    if (result.is_open() || result.attempts.empty() || open_suites.contains(result.lane.suite)) continue;
    const auto last = last_attempts.find(result.attempts.back().slot);
    if (last != last_attempts.end() && in_same_worker(*last->second, result.attempts.back()))
      passes.push_back(&result);
  }
  return passes;
}

Remainder remainder_of(const Record& record) {
  Remainder remainder = record.carried();
  // A rerun in which no test fails has reported those that it could not find.
  const bool has_told_all = std::ranges::none_of(
      record.results(), [](const Result& result) { return result.has_failed() && !result.is_of_suite(); });
  for (auto& [key, lane] : remainder.lanes) {
    if (record.complete())
      lane = {std::move(lane.settled), has_told_all ? std::set<std::string>{} : lane.failed, {}, {}};
  }
  std::set<std::string> suites;
  for (const Result& result : record.results()) {
    Remainder::OfLane& lane = remainder.lanes[result.lane];
    suites.insert(result.lane.suite);
    if (result.is_open()) {
      reopen(lane, result.id);
      if (result.has_failed() && !result.is_of_suite()) lane.failed.insert(result.id);
      keep_in_order(predecessors_of(result, record), result.id, lane.in_order);
    } else {
      lane.settled.insert(result.id);
      lane.failed.erase(result.id);
      lane.unfinished.erase(result.id);
      remainder.any_ran = remainder.any_ran || result.outcome != Outcome::skipped;
    }
  }
  for (const Result* result : unwitnessed_passes(record)) reopen(remainder.lanes[result->lane], result->id);
  for (const Result& result : record.results()) {
    if (result.has_failed() && result.is_of_suite()) reopen_for(result.lane, remainder);
  }
  for (const auto& [key, lane] : remainder.lanes) {
    if (!lane.failed.empty() || !lane.unfinished.empty()) suites.erase(key.suite);
  }
  if (record.complete()) remainder.settled_suites.merge(suites);
  return remainder;
}

void write_remainder(const Remainder& remainder, const fs::path& file) { write_file(file, dump(remainder)); }

Remainder read_remainder(const fs::path& file) {
  const auto text = read_file(file);
  if (!text) throw_errno("read " + file.string());
  return Json::parse(*text).get<Remainder>();
}

}  // namespace testbay
