// Notices that a run's own folder has been deleted under it, as by `git clean` in a test. The journal and the
// tools' logs would go on into files that nobody can read, so the run has to stop.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "model/error.hpp"
#include "store/record.hpp"

namespace testbay {

class FolderWatch {
 public:
  explicit FolderWatch(const Record& record) : record_(record) {}

  // Call after the event has been applied to the record.
  void observe(const Event& event);
  // Throws `deletion_error()`, if there is one. It looks at the disk at most five times a second.
  void check_if_due();
  // Says what was deleted, and which suites were running. Empty if nothing was.
  std::optional<Error> deletion_error() const;

 private:
  std::set<std::string> active_suites() const;

  const Record& record_;
  std::set<JobId> running_;
  std::set<std::string> active_since_check_;
  double check_due_ = 0;
};

}  // namespace testbay
