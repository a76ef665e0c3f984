// A run as its events add up. Reports are made from this, live or from a journal, so the two cannot differ.
#pragma once

#include <deque>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "model/event.hpp"

namespace testbay {

class Record {
 public:
  // The events name logs relative to `folder`; the record's results name them in full.
  explicit Record(std::filesystem::path folder) : folder_(std::move(folder)) {}
  static Record from_journal(const std::filesystem::path& folder);

  void apply(Event event);
  // No more events will come. Gives each job that has no result one that says how far it got.
  void close();
  // Leaves the record without them.
  std::deque<Result> take_results() { return std::move(results_); }

  const std::filesystem::path& folder() const { return folder_; }
  const event::RunStarted& start() const { return start_; }
  const event::RunEnded& end() const { return end_; }
  // By job.
  const std::deque<Result>& results() const { return results_; }
  // Those of one slot are in order. A run that was killed lacks the last of each.
  const std::vector<event::Span>& spans() const { return spans_; }
  const std::vector<std::string>& notes() const { return notes_; }
  const std::vector<event::LeftOut>& left_out() const { return left_out_; }
  // Added up by rule.
  const std::vector<event::Suppressed>& suppressed() const { return suppressed_; }
  // Added up by lane, in a shard's run.
  const std::map<LaneKey, Division>& divisions() const { return divisions_; }
  // What it started from, if it is a rerun.
  const Remainder& carried() const { return carried_; }
  bool has_ended() const { return ended_; }
  bool has_ended(const std::string& suite) const { return ended_suites_.contains(suite); }
  bool complete() const { return ended_ && end_.reason.empty(); }

 private:
  enum class Phase : char { waiting, running, provisional, finished };

  void advance(JobId job, Phase phase);
  void add_job(const LaneKey& lane, std::string id);
  void add_listing(event::Listed listed);
  void count_suppressed(const event::Suppressed& more);
  void close_job(JobId job);
  void add_unlisted_jobs(const LaneKey& lane);

  std::filesystem::path folder_;
  event::RunStarted start_;
  event::RunEnded end_;
  bool ended_ = false;
  std::deque<Result> results_;
  std::vector<Phase> phases_;
  std::vector<bool> lanes_listed_;
  std::vector<event::Span> spans_;
  std::vector<std::string> notes_;
  std::vector<event::LeftOut> left_out_;
  std::set<std::string> ended_suites_;
  std::vector<event::Suppressed> suppressed_;
  std::map<LaneKey, Division> divisions_;
  Remainder carried_;
};

}  // namespace testbay
