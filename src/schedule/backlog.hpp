// Work that no slot has yet, in pieces, found by urgency or by size in logarithmic time.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "model/job.hpp"
#include "schedule/overrun.hpp"

namespace testbay {

// An amount of work.
struct Load {
  std::size_t jobs = 0;
  std::size_t unknown = 0;  // of those, the ones without history
  double seconds = 0;       // of the others

  void add(const Job& job) {
    ++jobs;
    unknown += job.seconds ? 0 : 1;
    seconds += job.seconds.value_or(0);
  }
  void remove(const Job& job) {
    --jobs;
    unknown -= job.seconds ? 0 : 1;
    // Rounding must leave no remainder, and nothing below 0.
    seconds = jobs == unknown ? 0 : std::max(0.0, seconds - job.seconds.value_or(0));
  }
  double estimate(double mean_of_unknown, double overrun_of_known = 0) const {
    return seconds + static_cast<double>(unknown) * mean_of_unknown +
           static_cast<double>(jobs - unknown) * overrun_of_known;
  }
};

// A std::deque would take half a kilobyte for each of a run's many short pieces.
class JobQueue {
 public:
  auto begin() const { return ids_.begin() + taken_; }
  auto end() const { return ids_.end(); }
  bool empty() const { return begin() == end(); }
  JobId front() const { return *begin(); }
  void push_back(JobId job) { ids_.push_back(job); }
  void pop_front() { ++taken_; }
  void erase_from(std::vector<JobId>::const_iterator first) { ids_.erase(first, ids_.end()); }

 private:
  std::vector<JobId> ids_;
  std::ptrdiff_t taken_ = 0;
};

// Jobs of one file that run one after another.
struct Piece {
  JobQueue jobs;
  Load load;
  Demand demand;  // the most that any of them has
  bool failed_before = false;
  bool whole = false;              // it may not be split
  std::optional<double> began_at;  // when a worker began the first job of this stretch of its file
  double last_seconds = 0;         // of the job of that stretch that ended last
  std::optional<double> expected;  // by history, of the one that is running
  Overrun overrun;                 // of those that have ended
  // A batch cannot be taken back, so a long piece without history is timed by a short batch of its first
  // jobs.
  std::optional<double> seconds_each;
  std::vector<JobId> head;  // those first jobs, if the piece has proved too quick to split and they run again

  void push(const Job& job) {
    jobs.push_back(job.id);
    load.add(job);
    demand.cover(job.demand);
    failed_before = failed_before || job.failed_before;
  }
  JobId pop(const Jobs& all) {
    const JobId job = jobs.front();
    jobs.pop_front();
    load.remove(all[job]);
    return job;
  }
};

// Where a file is cut: around a job that needs much of a device, and into lengths that can be balanced.
struct Cuts {
  bool allowed = false;
  std::uint64_t large = 0;
  double longest = 0;
};
std::vector<Piece> cut_into_pieces(const Jobs& all, const std::vector<JobId>& jobs, const Cuts& cuts);

// Which pieces a slot can take, and which of them would suit the run.
struct PieceFilter {
  std::function<bool(const Demand&)> fits;
  std::uint64_t room = 0;       // to look for a size in
  std::uint64_t large = 0;      // above this, a piece is hard to place
  std::uint64_t preferred = 0;  // at most this much, if there is a choice
  double critical = 0;          // a piece this long may decide when the run ends
};

class Backlog {
 public:
  using Id = std::int64_t;

  // They go before the pieces of the same rank that are there already.
  void add(std::vector<Piece> pieces);
  bool empty() const { return pieces_.empty(); }
  std::size_t size() const { return pieces_.size(); }

  // These three need a backlog that is not empty.
  const Piece& first() const { return *by_urgency_.begin()->second; }
  const Piece& smallest() const { return *by_size_.begin()->second; }
  const Piece& largest() const { return *by_size_.rbegin()->second; }
  static bool is_urgent(const Piece& piece, double critical);

  // Finds a piece whenever `first` or `smallest` fits.
  std::optional<Id> choose(const PieceFilter& filter) const;
  Piece take(Id id);
  std::vector<Piece> take_all();

 private:
  using Urgency = std::tuple<int, double, Id>;
  using Size = std::tuple<std::uint64_t, double, Id>;

  struct Entry {
    Piece piece;
    std::map<Urgency, const Piece*>::iterator urgency;
    std::map<Size, const Piece*>::iterator size;
  };

  std::optional<Id> largest_within(std::uint64_t bytes, const PieceFilter& filter) const;

  std::unordered_map<Id, Entry> pieces_;
  std::map<Urgency, const Piece*> by_urgency_;
  std::map<Size, const Piece*> by_size_;
  Id lowest_ = 0;
};

}  // namespace testbay
