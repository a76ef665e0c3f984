// The run as a person or a CI log sees it: results as they come, and the failures again at the end.
#pragma once

#include <map>
#include <set>
#include <string>

#include "config/options.hpp"
#include "report/console.hpp"
#include "store/record.hpp"

namespace testbay {

class Terminal {
 public:
  Terminal(const Record& record, Console& console, const ReportOptions& options);

  // Call after the record has taken the event in.
  void show(const Event& event);
  // Returns false once the reader has gone.
  bool refresh(double now);
  // `in_full` is for a reader who has not seen the results go by.
  void show_summary(bool in_full);

 private:
  struct Running {
    double since = -1;
    double next_warning = 0;
  };

  void show_start();
  void show_result(JobId job);
  std::string title(const Result& result) const;
  void show_title(std::string_view label, Style style, const Result& result, std::string_view remark = "");
  void show_failure(const Result& result, bool in_full);
  void show_indented(std::string_view text, std::size_t most_lines, std::string_view margin = "  ");
  void show_totals();
  std::vector<std::string> live_lines(double now) const;

  const Record& record_;
  Console& console_;
  bool shows_passes_;
  std::map<JobId, Running> running_;
  std::set<JobId> provisional_;
  std::set<JobId> failed_;
  std::size_t finished_ = 0;
  double started_ = -1;
  double drawn_at_ = 0;
};

}  // namespace testbay
