// A framework lists a suite's tests and runs them, no more. Timeouts, tools, devices and retries are the same
// for every framework, and are the runner's job.
//
// Python frameworks take one test at a time from the runner (python_worker.hpp). The others are programs that
// are given a batch of tests when they start, and from then on only report.
#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "config/known_frameworks.hpp"
#include "model/finding.hpp"
#include "model/suite.hpp"
#include "os/event_loop.hpp"
#include "os/process.hpp"

namespace testbay {

// What a batch reports. `test` is an index into the batch's tests.
namespace progress {
struct Began {
  std::size_t test = 0;
};
// The process is alive, and in none of the batch's tests.
struct Between {};
// Can come well after the test has ended.
struct Verdict {
  std::size_t test = 0;
  Outcome outcome = Outcome::error;
  double seconds = 0;
  std::string message;
};
// A rank's test has failed, and may still be running. It is reported early, since its peers may now hang.
struct Failing {
  std::size_t test = 0;
  std::string message;
  double at = 0;  // the time of day
};
// What a test printed, where the framework has captured it.
struct Output {
  std::size_t test = 0;
  std::string bytes;
};
// An error that belongs to the suite.
struct Problem {
  std::string message;
  bool stops_suite = false;  // as pytest.exit does
};
}  // namespace progress

using Progress = std::variant<progress::Began, progress::Between, progress::Verdict, progress::Failing,
                              progress::Output, progress::Problem>;

// Receives a piece of output, and the test that printed it if that is known.
using OutputSink = std::function<void(std::optional<std::size_t>, std::string_view)>;

// Follows one process through its tests, and owns its channel of progress. The caller owns the process.
class Batch {
 public:
  virtual ~Batch() = default;

  virtual Command command(Environment environment) const = 0;
  // Call these three in this order each time, so that a verdict never comes before its test's output.
  virtual void receive() = 0;
  virtual void route_output(std::string_view bytes, const OutputSink& sink) = 0;
  virtual std::vector<Progress> take_progress() = 0;
  // False if the test's output cannot be told from the rest.
  virtual bool has_own_output(std::size_t test) const = 0;
  // The running test's new time limit, counted from now, if its output has just changed that.
  virtual std::optional<double> take_new_timeout() { return std::nullopt; }
  // The process has ended; `end` is empty if the runner or a tool cut it short.
  // A test that was running gets no verdict here, unless ending the process is how it passes.
  virtual void finish(std::optional<ProcessEnd> end, const OutputSink& sink) = 0;
};

struct BatchPlace {
  EventLoop& loop;
  std::function<void()> on_activity;
  std::filesystem::path scratch;
  // A rank's progress comes through a file in `scratch`; see launchers/rank_files.hpp.
  bool is_rank = false;
};

// One suite's adapter. `read_listing` must come before the methods that take tests.
class BatchFramework {
 public:
  virtual ~BatchFramework() = default;

  // Empty if it differs from test to test.
  virtual std::filesystem::path program() const = 0;
  // Empty if the tests are known without running anything.
  virtual std::optional<Command> list_command(Environment environment,
                                              const std::filesystem::path& scratch) = 0;
  // Throws an Error if the listing is not usable.
  virtual std::vector<Test> read_listing(const std::filesystem::path& scratch) = 0;
  virtual bool lists_with_any_status() const { return false; }
  // How many of these tests, from the front, one process can be given. At least one.
  virtual std::size_t capacity(const std::vector<const Test*>& tests) const = 0;
  virtual std::unique_ptr<Batch> new_batch(const std::vector<const Test*>& tests, BatchPlace place) const = 0;
  // The command that runs these tests without testbay. With `under_tool` it is never a wrapper such as ctest.
  virtual Invocation repro_command(const std::vector<const Test*>& tests, bool under_tool) const = 0;
  // Notes for the user on variables and files that change what runs, or that testbay ignores.
  virtual std::vector<std::string> notes(const Environment& /*environment*/) const { return {}; }
  // Whether the finding's host stack shows that no test was running.
  virtual bool is_outside_tests(const Finding& /*finding*/) const { return false; }
};

bool is_python_framework(std::string_view name);

// Recognises a program or a build folder without running it. Empty if no framework matches.
std::string recognise_framework(const std::filesystem::path& path);

// Null for a Python framework.
std::unique_ptr<BatchFramework> make_batch_framework(const Suite& suite, const std::filesystem::path& base,
                                                     const Environment& environment);

}  // namespace testbay
