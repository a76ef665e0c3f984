// A tool is a checker around the tests' process. Each wraps a command and parses a log.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "config/known_tools.hpp"
#include "model/finding.hpp"
#include "model/launch_record.hpp"
#include "os/process.hpp"
#include "tools/finding_reader.hpp"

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
  bool relies_on_exit =
      false;  // the last check was still to come, so it proves nothing if the program was killed

  bool proves() const { return state == State::checked || state == State::nothing_checked; }
};

// Reads the log of one instance of a tool. A test without findings is clean only if the tool has not
// `gone_quiet`, and `closing` proves it.
class LogParser : public FindingReader {
 public:
  // Takes a line of ToolUse::notes_file, in which a worker records writes that the tool cannot see.
  virtual void read_note(std::string_view /*note*/) {}
  // Why the code that ran since the last call was only partly checked; empty if it was fully checked.
  virtual std::string take_unchecked() { return ""; }
  // What it has seen since the last call that is no fault, but would explain a failure.
  virtual std::vector<Finding> take_suspects() { return {}; }
  // Whether a note has made it discard some kind of finding, which lasts until the next worker.
  virtual bool is_blind() const { return false; }
  // Forgets what is known of the last worker's GPU context.
  virtual void next_worker() {}
  // Whether the tool has stopped printing, so that silence no longer means clean.
  virtual bool gone_quiet() const { return false; }
  virtual Closing closing() const = 0;
};

constexpr std::uint64_t usual_print_limit = 100;

// How one instance of a tool is to run.
struct ToolUse {
  std::filesystem::path log;              // empty in a repro command, whose report goes to the terminal
  std::filesystem::path own_folder = {};  // where it may keep files beyond the run
  bool host_backtraces = false;
  bool is_traced = false;  // it finds out all that it can about a fault, however slow that is
  bool zeroes = false;     // it fills fresh memory with zeros, and not with poison
  // Whether something waits for the device after each test. If not, the tool has to.
  bool worker_synchronises = false;
  unsigned cores = 1;  // its share of the machine
  std::uint64_t print_limit = usual_print_limit;
  bool keep_pools = false;
  bool traces_races = false;    // which prints a report for each hazard
  bool records = false;         // guard's library is to keep a launch record
  bool marks_tests = false;     // in that, since the program does not pause between its tests
  Names kernels_left_out = {};  // their mangled names

  std::filesystem::path notes_file() const { return log.string() + ".notes"; }
  std::filesystem::path record_file() const { return records ? log.string() + ".launches" : ""; }
};

struct ToolTraits {
  double timeout_factor = 1;
  bool pools_hide_faults = false;
  bool keeps_pools = false;  // by the tool's settings; a test's own setting overrides this
  bool is_parent = false;    // it runs the program as its child, and hides how that ended
  // Otherwise it checks only the program that it is given, which therefore cannot be a script.
  bool follows_children = false;
  bool poisons_memory = false;
  bool records = false;  // whenever it runs
  ToolNeed need = ToolNeed::nothing;
  bool can_leave_kernels_out = false;
  unsigned workers_to_fill_gpu = 0;  // more would only slow the other lanes; 0 if there is no such number
};

// One installed tool with the user's options. It holds no state of a run, so a lane's slots can share it.
class Tool {
 public:
  virtual ~Tool() = default;

  virtual std::string_view name() const = 0;
  virtual ToolTraits traits() const = 0;
  // What it leaves unchecked in every test when it is used this way; empty if nothing.
  virtual std::string leaves_out(const ToolUse& /*use*/) const { return ""; }
  // How it could have made a correct test fail with this message and output; empty if they give no sign.
  virtual std::string likely_effect(std::string_view /*failure*/) const { return ""; }
  // Its version and arguments. Empty if it would find faults that a launch record gives no sign of.
  virtual std::string fingerprint() const { return ""; }
  virtual Command wrap(Command command, const ToolUse& use) const = 0;
  virtual std::unique_ptr<LogParser> new_parser(const ToolUse& use) const = 0;
};

// Throws a SetupError if the tool's program is not installed.
std::unique_ptr<Tool> make_tool(std::string_view name, const ToolOptions& options,
                                const Environment& environment);

}  // namespace testbay
