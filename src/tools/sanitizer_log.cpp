#include "tools/sanitizer_log.hpp"

#include <algorithm>
#include <limits>

#include "text/strings.hpp"
#include "tools/guard_log.hpp"
#include "tools/sanitizer_report.hpp"

namespace testbay {
namespace {

// Lines about the run as a whole, which say nothing that the worker's own end does not.
bool is_remark_on_run(std::string_view line) {
  // "Variable environment" says that the tool has cleared one, such as that for core dumps.
  return starts_with_any(line, {"COMPUTE-SANITIZER", "LEAK SUMMARY", "Target application returned an error",
                                "Error: Target application returned an error",
                                "Error: process didn't terminate successfully", "Variable environment "});
}

// After one of these, no instance of the tool will check anything.
bool is_refusal(std::string_view line) {
  return contains_any(
      line, {"Device not supported", "Unable to find injection library", "Failed to initialize WDDM",
             "GPU debugging features are disabled", "Confidential compute mode detected",
             "CUDA initialized before the Sanitizer", "Some options are not supported by the target"});
}

class SanitizerParser : public LogParser {
 public:
  explicit SanitizerParser(std::uint64_t print_limit) : print_limit_(print_limit) {}

  void read_line(std::string_view line) override {
    if (!consume(line, "=========")) return;
    // Some headings have a second space before them, and a report can have an indented empty line.
    if (line.starts_with("   ")) {
      constexpr std::size_t most_lines = 2000;
      if (!report_.empty() && report_.size() < most_lines) report_.emplace_back(trim(line));
      return;
    }
    read_report();
    line = trim(line);
    if (!line.empty() && !read_run_status(line)) report_.emplace_back(line);
  }

  void end_report() override {
    read_report();
    take_logged_errors();
  }

  // guard's library and the worker's unseen_writes.py write these notes.
  void read_note(std::string_view note) override {
    allocations_.read_line(note);
    if (auto finding = finding_in_note(note)) found(std::move(*finding));
    if (note == "tensor-map")
      unchecked_ =
          "initcheck cannot see a kernel's stores through a tensor map, so all its arguments count as "
          "written";
    if (note == "tensor-map-unmarked") blind_to_ = "stores through a tensor map";
    if (note == "shared") blind_to_ = "another process's writes to shared GPU memory";
  }

  std::string take_unchecked() override { return std::exchange(unchecked_, {}); }
  bool is_blind() const override { return !blind_to_.empty(); }

  void next_worker() override {
    blind_to_.clear();
    context_may_be_dead_ = false;
    last_api_error_.clear();
  }

  bool gone_quiet() const override { return reports_ >= print_limit_; }

  Closing closing() const override {
    using State = Closing::State;
    if (!refusal_.empty()) return {State::unusable, refusal_};
    if (!summarised_ && no_cuda_ && reports_ == 0) return {State::nothing_checked, ""};
    if (!summarised_) return {State::unfinished, "printed no summary"};
    const std::uint64_t unseen = counted_ - std::min(counted_, reports_);
    if (unseen == 0 || gone_quiet()) return {State::checked, "", unseen};
    return {State::disagrees,
            "counted " + plural(counted_, "error") + " but printed " + std::to_string(reports_), unseen};
  }

 private:
  // A failed call can be reported twice: first as the error that the driver logged, then in the usual form.
  void read_report() {
    if (report_.empty()) return;
    ++reports_;
    auto report = parse_sanitizer_report(std::exchange(report_, {}));
    const bool is_api_error = report.finding.kind == finding_kind::api_error;
    if (is_api_error && report.api_error.empty()) {
      logged_errors_.push_back(std::move(report));
      return;
    }
    // Only the last is this call's: the driver also logs errors that no call returns.
    if (is_api_error && !logged_errors_.empty()) logged_errors_.pop_back();
    take_logged_errors();
    take(std::move(report));
  }

  void take_logged_errors() {
    for (auto& report : std::exchange(logged_errors_, {})) take(std::move(report));
  }

  void take(SanitizerReport report) {
    if (is_follow_on(report)) return;
    if (is_blind() && report.reads_unwritten_memory) {
      unchecked_ =
          "initcheck cannot see " + blind_to_ + ", so its reports of uninitialised reads were set aside";
      return;
    }
    if (report.finding.kind == finding_kind::api_error) last_api_error_ = report.api_error;
    context_may_be_dead_ = context_may_be_dead_ || report.kills_context;
    if (report.address != 0) allocations_.describe(report.address, report.finding);
    found(std::move(report.finding));
  }

  // The sum saturates, because one that wrapped round to 0 would look clean.
  void count(std::string_view number) {
    counted_ += std::min(leading_count(number), std::numeric_limits<std::uint64_t>::max() - counted_);
  }

  bool read_run_status(std::string_view line) {
    if (consume(line, "ERROR SUMMARY: ")) {
      if (!contains(line, "not printed")) count(line);
      summarised_ = true;
      return true;
    }
    if (consume(line, "RACECHECK SUMMARY: ")) {  // "2 hazards displayed (4 errors, 0 warnings)"
      const auto [errors, warnings] = cut(cut(line, "(").second, ", ");
      count(errors);
      count(warnings);
      summarised_ = true;
      return true;
    }
    if (contains(line, "terminated before first instrumented API call")) {
      no_cuda_ = true;
      return true;
    }
    if (contains(line, "Leakcheck will be disabled")) return true;
    if (is_refusal(line)) refusal_ = line;
    return is_remark_on_run(line);
  }

  bool is_follow_on(const SanitizerReport& report) const {
    if (report.finding.kind != finding_kind::api_error) return false;
    if (report.kills_context && context_may_be_dead_) return true;
    const bool only_asks = report.api_call == "cudaGetLastError" || report.api_call == "cudaPeekAtLastError";
    return only_asks && report.api_error == last_api_error_;
  }

  std::uint64_t print_limit_;
  std::vector<std::string> report_;
  std::vector<SanitizerReport> logged_errors_;
  std::uint64_t reports_ = 0;
  std::uint64_t counted_ = 0;
  bool summarised_ = false;
  bool no_cuda_ = false;
  bool context_may_be_dead_ = false;
  std::string last_api_error_;
  std::string refusal_;
  std::string blind_to_;
  std::string unchecked_;
  AllocationPlaces allocations_;
};

}  // namespace

std::unique_ptr<LogParser> new_sanitizer_parser(std::uint64_t print_limit) {
  return std::make_unique<SanitizerParser>(print_limit);
}

}  // namespace testbay
