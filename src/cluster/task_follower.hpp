// Follows the journal of one submission of a task, and passes its events on as the whole run's.
#pragma once

#include <deque>
#include <filesystem>
#include <map>
#include <optional>
#include <set>

#include "store/joiner.hpp"
#include "store/journal.hpp"
#include "store/record.hpp"

namespace testbay {

class TaskFollower {
 public:
  struct Whole {
    Joiner& joiner;
    const Joiner::Publish& publish;
    const Record& record;
    std::map<JobId, Attempt>& doubts;  // failures whose trials were cut short
  };

  // `folder` is relative to the run's. `number` tells this submission from all others.
  TaskFollower(Whole whole, std::filesystem::path folder, std::size_t number);

  // The times are in seconds since the whole run started.
  void follow(double now);
  // Slurm says that it is running, and has not been told to stop.
  void is_alive(double now);
  // Slurm says that it has gone, so its journal is as it will stay.
  void finish(double now);

  const Record& record() const { return record_; }

  // By a signal, or without a word.
  bool was_cut_short() const;

 private:
  void take(Event event, double now);
  void pass_on(Event event);
  void place(Attempt& attempt);
  JobId number_of(JobId own);
  void weigh_doubt(event::Finished& finished);
  void release(double until);

  Whole whole_;
  std::filesystem::path folder_;
  std::size_t number_;
  JournalReader reader_;
  Record record_;
  double offset_ = 0;
  std::vector<std::optional<JobId>> jobs_;  // the whole run's numbers for its own
  std::map<JobId, Attempt> suspected_;
  std::set<JobId> open_;  // of those, the ones that have begun and have no result
  std::deque<std::pair<double, Event>> held_;
};

}  // namespace testbay
