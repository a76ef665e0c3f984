// Reads the journal of one submission of a Slurm task, and forwards its events to the parent run, with that
// run's numbers and times. It owns the task's record. A result that Slurm's signal may have caused is held
// back, and is dropped if the task turns out to have been killed.
#pragma once

#include <deque>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "store/joiner.hpp"
#include "store/journal.hpp"
#include "store/record.hpp"

namespace testbay {

class TaskFollower {
 public:
  struct ParentRun {
    Joiner& joiner;
    const Joiner::Publish& publish;
    const Record& record;
    std::map<JobId, Attempt>& unconfirmed;  // failures whose task was killed before it confirmed them
  };

  // `folder` is relative to the run's. `number` is unique to this submission.
  TaskFollower(ParentRun parent, std::filesystem::path folder, std::size_t number);

  // Reads the new events. Each `now` is in seconds since the parent run started.
  void follow(double now);
  // Call when Slurm reports the task as running, which shows that it has not been signalled.
  void confirm_running(double now);
  // Call when Slurm reports the task as over, so that its journal is final.
  void finish(double now);

  const Record& record() const { return record_; }

  // Whether a signal ended it, or its journal has no end.
  bool was_cut_short() const;

 private:
  void receive(Event event, double now);
  void forward(Event event);
  void translate(Attempt& attempt);
  JobId parent_job(JobId own);
  void add_earlier_failure(event::Finished& finished);
  void forward_held(double until);

  ParentRun parent_;
  std::filesystem::path folder_;
  std::size_t number_;
  JournalReader reader_;
  Record record_;
  double offset_ = 0;                       // when the task started, in the parent run's time
  std::vector<std::optional<JobId>> jobs_;  // the parent run's JobId for each of the task's
  std::map<JobId, Attempt> suspected_;
  std::set<JobId> running_;  // started and without a result, by the parent run's JobId
  std::deque<std::pair<double, Event>> held_;
};

}  // namespace testbay
