// Assigns a GoogleTest process's output to its tests, by the default printer's markers, and remembers which
// markers each test has had. A test can print any marker, so no pass may depend on one.
#pragma once

#include <unordered_map>

#include "frameworks/framework.hpp"

namespace testbay {

class GtestOutput {
 public:
  explicit GtestOutput(const std::vector<const Test*>& tests);

  std::optional<std::size_t> find(std::string_view name) const;

  void route(std::string_view bytes, const OutputSink& sink);
  // Passes on a last line that has no newline.
  void flush(const OutputSink& sink);

  bool has_own(std::size_t test) const { return seen_[test] != Seen::nothing; }
  bool is_unfinished(std::size_t test) const { return seen_[test] == Seen::start; }
  bool printed_failure(std::size_t test) const { return seen_[test] == Seen::failure; }

 private:
  enum class Seen : char { nothing, start, end, failure };

  void route_line(std::string_view line, const OutputSink& sink);

  std::vector<const Test*> tests_;
  std::unordered_map<std::string_view, std::size_t> by_name_;
  std::vector<Seen> seen_;
  std::optional<std::size_t> owner_;
  std::string partial_;
};

}  // namespace testbay
