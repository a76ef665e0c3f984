// A tool is a checker around the tests' process. Each wraps a command and parses a log.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "config/known_tools.hpp"
#include "model/finding.hpp"
#include "os/process.hpp"

namespace testbay {

// What a tool's whole log says about the tests in which nothing was found.
struct Closing {
  enum class State {
    checked,              // they are clean
    nothing_checked,      // the tool worked, but they never used what it checks
    unfinished,           // there is no summary
    disagrees,            // the summary counts errors that were not seen
    print_limit_reached,  // suppressed findings used up its print limit
    unusable,             // the tool cannot work on this machine or with these arguments
  };
  State state = State::checked;
  std::string reason;
  std::uint64_t unprinted = 0;  // repeats of the last finding that the tool only counted

  bool proves() const { return state == State::checked || state == State::nothing_checked; }
};

class LogParser {
 public:
  virtual ~LogParser() = default;

  virtual void read_line(std::string_view line) = 0;
  // The process is at rest, so a report that has no end yet will get none.
  virtual void end_report() = 0;
  // A line from the file that `notes_file` names, in which a worker tells of what the tool cannot see.
  virtual void read_note(std::string_view /*note*/) {}
  // Why what has run since the last call was checked only partly; empty if it was not.
  virtual std::string take_unchecked() { return ""; }
  // A note has made it set findings aside, which it will go on doing for the rest of this worker.
  virtual bool is_blind() const { return false; }
  // Another process takes over, with a context of its own.
  virtual void next_worker() {}
  // Whether the tool has stopped printing, so that silence no longer means clean.
  virtual bool gone_quiet() const { return false; }
  virtual Closing closing() const = 0;

  void suppress(std::function<bool(const Finding&)> rule) { is_suppressed_ = std::move(rule); }
  // The findings that have been completed since the last call, grouped.
  std::vector<Finding> take_findings() {
    places_.clear();
    return std::exchange(findings_, {});
  }

 protected:
  // Before grouping, since one fault can be reported from several libraries.
  void found(Finding finding) {
    if (is_suppressed_ && is_suppressed_(finding)) return;
    const auto [place, is_new] = places_.try_emplace(finding.key(), findings_.size());
    if (is_new) {
      findings_.push_back(std::move(finding));
    } else {
      findings_[place->second].count += finding.count;
    }
  }

 private:
  std::vector<Finding> findings_;
  std::unordered_map<std::string, std::size_t> places_;  // in `findings_`, by key
  std::function<bool(const Finding&)> is_suppressed_;
};

constexpr std::uint64_t usual_print_limit = 100;

struct ToolUse {
  std::filesystem::path log;  // empty in a repro command, whose report goes to the terminal
  bool host_backtraces = false;
  // Whether something waits for the device after each test. If not, the tool has to.
  bool worker_synchronises = false;
  unsigned cores = 1;  // its share of the machine
  std::uint64_t print_limit = usual_print_limit;
  bool keep_pools = false;
  bool traces_races = false;  // at the price of a report for each hazard

  std::filesystem::path notes_file() const { return log.string() + ".notes"; }
};

struct ToolTraits {
  double timeout_factor = 1;
  bool pools_hide_faults = false;
  bool keeps_pools = false;  // by its settings, which a test's own override
  // It runs the program as its child, hides how that ended, and follows it into other programs.
  // Otherwise it checks the one program that it is given, which therefore cannot be a script.
  bool is_parent = false;
};

class Tool {
 public:
  virtual ~Tool() = default;

  virtual std::string_view name() const = 0;
  virtual ToolTraits traits() const = 0;
  // What it leaves unchecked in every test when it is used this way; empty if nothing.
  virtual std::string leaves_out(const ToolUse& /*use*/) const { return ""; }
  // How it could have made a correct test fail with this message and output; empty if they give no sign.
  virtual std::string likely_effect(std::string_view /*failure*/) const { return ""; }
  virtual Command wrap(Command command, const ToolUse& use) const = 0;
  virtual std::unique_ptr<LogParser> new_parser(const ToolUse& use) const = 0;
};

// Throws a SetupError if the tool's program is not installed.
std::unique_ptr<Tool> make_tool(std::string_view name, const ToolOptions& options,
                                const Environment& environment);

}  // namespace testbay
