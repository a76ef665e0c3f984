// One running copy of a tool, whose log is read as it grows.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "model/outcome.hpp"
#include "os/fd.hpp"
#include "text/lines.hpp"
#include "tools/suppression.hpp"
#include "tools/tool.hpp"

namespace testbay {

// Findings, and the tool's own words for them.
struct ToolNews {
  std::vector<Finding> findings;
  std::string text;

  void add(ToolNews more);
};

using SuppressedCounts = std::map<const Suppression*, std::uint64_t>;

class ToolInstance {
 public:
  ToolInstance(const Tool& tool, const ToolUse& use, const std::vector<const Suppression*>& suppressions);
  ToolInstance(const ToolInstance&) = delete;
  ToolInstance& operator=(const ToolInstance&) = delete;

  // `at_rest` says that the process is waiting or gone, so that a report cannot be half written.
  ToolNews read(bool at_rest);
  void next_worker() { parser_->next_worker(); }
  bool gone_quiet() const { return parser_->gone_quiet(); }
  // It has gone quiet, and not only for the findings that count.
  bool is_drowned() const { return gone_quiet() && !suppressed_.empty(); }
  std::uint64_t print_limit() const { return print_limit_; }
  const SuppressedCounts& suppressed() const { return suppressed_; }
  // Call after the last `read`. `end` is that of the outermost process.
  Closing closing(const ProcessEnd& end) const;

 private:
  const Tool& tool_;
  std::filesystem::path log_;
  Fd file_;
  LineSplitter lines_{65536};
  std::unique_ptr<LogParser> parser_;
  std::string text_;
  std::uint64_t print_limit_;
  SuppressedCounts suppressed_;
  bool any_finding_ = false;
};

// The outcome of an attempt in which the tool reported these, and a line that sums them up.
Outcome outcome_of(const std::vector<Finding>& findings);
std::string summary_of(const std::vector<Finding>& findings);

}  // namespace testbay
