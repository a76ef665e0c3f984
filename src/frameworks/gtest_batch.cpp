#include "frameworks/gtest_batch.hpp"

#include <algorithm>
#include <list>
#include <pugixml.hpp>
#include <set>

#include "frameworks/gtest_output.hpp"
#include "launchers/rank_files.hpp"
#include "os/files.hpp"
#include "os/sockets.hpp"
#include "os/tail.hpp"
#include "text/lines.hpp"
#include "text/printable.hpp"
#include "text/strings.hpp"

namespace testbay {
namespace {

constexpr std::size_t longest_message = 32'000;

std::string url_decode(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    unsigned code = 0;
    const bool escaped = text.size() >= 3 && text[0] == '%' &&
                         std::from_chars(&text[1], &text[1] + 2, code, 16).ec == std::errc();
    result += escaped ? static_cast<char>(code) : text[0];
    text.remove_prefix(escaped ? 3 : 1);
  }
  return result;
}

// The stream does not tell a failure from a skip, but GoogleTest's own assertions start with set words.
bool is_surely_failure(std::string_view message) {
  return message == "Failed" ||
         starts_with_any(message, {"Expected equality of", "Expected: ", "Value of: ", "Failed\n",
                                   "The difference between ", "C++ exception with", "Unknown C++ exception",
                                   "Death test: "});
}

// The messages of the assertions and skips in one test, one suite or the global environment.
struct Messages {
  std::string located;  // each after its file and line
  std::string last;

  // "file=a.cpp&line=3&message=..."
  void add(std::string_view fields) {
    const auto [place, encoded] = cut(fields, "&message=");
    const std::string message(trim(url_decode(encoded)));
    if (message.starts_with("Succeeded") || located.size() > longest_message) return;
    auto [file, line] = cut(place, "&line=");
    consume(file, "file=");
    last = abridge(message, longest_message);
    if (!located.empty()) located += '\n';
    if (!file.empty()) located += url_decode(file) + ":" + std::string(line) + ": ";
    located += last;
  }
};

class GtestBatch : public Batch {
 public:
  GtestBatch(Invocation invocation, const std::vector<const Test*>& tests, BatchPlace place)
      : invocation_(std::move(invocation)),
        tests_(tests),
        place_(std::move(place)),
        output_(tests),
        begun_(tests.size()),
        passed_(tests.size()) {
    std::string port(relay_placeholder);
    if (!place_.is_rank) {
      auto listener = listen_on_loopback();
      listener_.emplace(place_.loop, std::move(listener.fd), place_.on_activity);
      port = std::to_string(listener.port);
    }
    write_file(report_path(), "");
    auto& argv = invocation_.argv;
    argv.insert(argv.end(), {"--gtest_stream_result_to=127.0.0.1:" + port,
                             "--gtest_output=xml:" + report_path().string(), "--gtest_color=no"});
  }

  Command command(Environment environment) const override {
    Command command = invocation_.in(std::move(environment));
    command.environment = without_gtest_overrides(std::move(command.environment));
    return command;
  }

  void receive() override {
    if (!listener_) {
      relayed_.read([&](std::string_view bytes) { received_ += bytes; });
      return;
    }
    while (Fd connection = accept_connection(listener_->fd())) {
      if (stream_) {
        others_.emplace_back(place_.loop, std::move(connection), place_.on_activity);
      } else {
        stream_.emplace(place_.loop, std::move(connection), place_.on_activity);
      }
    }
    if (stream_) stream_->read([&](std::string_view bytes) { received_ += bytes; });
    // A death test's child connects too, and dies if it is refused.
    others_.remove_if([](Source& other) { return !other.read([](std::string_view) {}); });
  }

  void route_output(std::string_view bytes, const OutputSink& sink) override { output_.route(bytes, sink); }

  std::vector<Progress> take_progress() override {
    read_events();
    return std::exchange(progress_, {});
  }

  bool has_own_output(std::size_t test) const override { return output_.has_own(test); }

  void finish(std::optional<ProcessEnd> end, const OutputSink& sink) override {
    // The kernel may hold more of the stream than one read takes.
    for (read_events(), receive(); !received_.empty(); receive()) read_events();
    output_.flush(sink);
    close_test();
    if (program_passed_) settle_from_report();
    if (!end || running_) return;
    if (!program_passed_) {
      report_early_exit(*end);
    } else if (!end->exited_with(0) && (*program_passed_ || !end->exited_with(1))) {
      problem("the program " + end->describe() + " after its tests had ended");
    }
  }

 private:
  struct Ended {
    std::size_t test;
    bool passed;
    double seconds;
    Messages messages;
    std::string suite;
  };

  fs::path report_path() const { return place_.scratch / "report.xml"; }

  void read_events() {
    lines_.feed(std::exchange(received_, {}), [&](std::string_view line) {
      if (consume(line, "at=")) relayed_at_ = to_number<double>(line).value_or(0);
      if (consume(line, "event=")) read_event(cut(line, "&").first, cut(line, "&").second);
    });
  }

  void read_event(std::string_view event, std::string_view fields) {
    close_test();
    const bool passed = fields.starts_with("passed=1");
    if (event == "TestCaseStart" || event == "TestSuiteStart") {
      suite_ = cut(fields, "name=").second;
      progress_.emplace_back(progress::Between{});
    } else if (event == "TestStart") {
      begin_test(suite_ + "." + std::string(cut(fields, "name=").second));
    } else if (event == "TestPartResult") {
      current_messages().add(fields);
      if (is_surely_failure(test_messages_.last)) warn_of_failure(running_, test_messages_);
    } else if (event == "TestEnd") {
      const auto milliseconds = static_cast<double>(leading_count(cut(fields, "elapsed_time=").second));
      if (running_) ended_ = {*running_, passed, milliseconds / 1000, std::move(test_messages_), suite_};
      // An end without a start is the second of its test, whose forked child has gone on with the program.
      if (!passed && !running_ && in_test_) end_other_test();
      in_test_ = false;
      running_.reset();
      progress_.emplace_back(progress::Between{});
    } else if (event == "TestCaseEnd" || event == "TestSuiteEnd") {
      end_suite(passed);
    } else if (event == "TestIterationEnd") {
      if (!passed && !failed_repeat_.empty()) problem(failed_repeat_);
      failed_repeat_.clear();
    } else if (event == "TestProgramEnd") {
      end_program(passed);
      if (place_.is_rank) settle_from_report();  // MPI_Finalize may never return
    }
  }

  void warn_of_failure(std::optional<std::size_t> test, const Messages& messages) {
    if (place_.is_rank && test)
      progress_.emplace_back(progress::Failing{*test, messages.located, relayed_at_});
  }

  Messages& current_messages() {
    if (in_test_) return test_messages_;
    return suite_.empty() ? program_messages_ : suite_messages_;
  }

  void begin_test(const std::string& name) {
    in_test_ = any_test_begun_ = true;
    test_messages_ = {};
    running_ = output_.find(name);
    repeated_ = running_ && begun_[*running_] ? std::exchange(running_, std::nullopt) : std::nullopt;
    if (!running_) {
      progress_.emplace_back(progress::Between{});
      return;
    }
    begun_[*running_] = true;
    progress_.emplace_back(progress::Began{*running_});
  }

  // A test has failed or skipped that is not of the batch, or that has had its verdict in an earlier round.
  void end_other_test() {
    if (!repeated_) any_failure_seen_ = true;
    if (!repeated_ || !passed_[*repeated_] || !failed_repeat_.empty()) return;
    failed_repeat_ =
        tests_[*repeated_]->name + " passed, but not when GoogleTest repeated it\n" + test_messages_.located;
  }

  // A test is closed at the event after its end, because GoogleTest flushes its output only after reporting.
  void close_test() {
    if (!ended_) return;
    Ended ended = *std::exchange(ended_, std::nullopt);
    const bool has_no_reason =
        !ended.passed && ended.messages.last.empty() && !contains(ended.messages.located, "\n");
    if (has_no_reason && (follows_failure_ || !maybe_cut_by_fail_fast_.empty()))
      return maybe_cut_by_fail_fast_.push_back(std::move(ended));
    std::ranges::move(std::exchange(maybe_cut_by_fail_fast_, {}), std::back_inserter(undecided_));
    follows_failure_ = !ended.passed && !has_no_reason;
    if (ended.passed) {
      passed_[ended.test] = true;
      report(ended, Outcome::passed);
    } else if (output_.printed_failure(ended.test)) {  // printed output can prove a failure, never a pass
      report(ended, Outcome::failed);
    } else {
      undecided_.push_back(std::move(ended));
    }
  }

  void report(const Ended& ended, Outcome outcome) {
    std::string message = outcome == Outcome::skipped ? ended.messages.last : ended.messages.located;
    if (outcome == Outcome::failed) any_failure_seen_ = true;
    if (outcome == Outcome::failed) warn_of_failure(ended.test, ended.messages);
    if (outcome == Outcome::failed && message.empty()) message = "failed";
    progress_.emplace_back(progress::Verdict{ended.test, outcome, ended.seconds, std::move(message)});
  }

  void end_suite(bool passed) {
    for (; passed && !undecided_.empty() && undecided_.back().suite == suite_; undecided_.pop_back()) {
      report(undecided_.back(), Outcome::skipped);
    }
    if (!passed && !suite_messages_.located.empty()) {
      problem("SetUpTestSuite or TearDownTestSuite of " + suite_ + " failed\n" + suite_messages_.located);
    }
    suite_.clear();
    suite_messages_ = {};
  }

  void end_program(bool passed) {
    program_passed_ = passed;
    if (!passed && !program_messages_.located.empty()) {
      problem("a global test environment failed\n" + program_messages_.located);
    }
    report_disabled();
    if (any_test_begun_ || program_messages_.located.empty()) return;
    // GoogleTest calls it a pass when an environment skips every test.
    if (passed) {
      report_unstarted("", Outcome::skipped, program_messages_.last);
    } else {
      report_unstarted("", Outcome::error, "never started: a global test environment failed");
    }
  }

  // The program has gone through its tests, and left these out.
  void report_disabled() {
    for (std::size_t test = 0; test < tests_.size(); ++test) {
      if (begun_[test] || !tests_[test]->may_be_disabled) continue;
      begun_[test] = true;
      progress_.emplace_back(progress::Began{test});  // which gives it a place after the tests that ran
      progress_.emplace_back(progress::Verdict{test, Outcome::skipped, 0, "disabled"});
    }
  }

  void settle_from_report() {
    // If `main` turns fail_fast on, the tests after a failure look like skips without a reason. They get no
    // verdict, and so run in a later batch.
    if (program_passed_ == true) std::ranges::move(maybe_cut_by_fail_fast_, std::back_inserter(undecided_));
    maybe_cut_by_fail_fast_.clear();
    if (!undecided_.empty()) {
      std::set<std::string> skipped;
      pugi::xml_document xml;
      xml.load_file(report_path().c_str());
      for (const auto suite : xml.child("testsuites").children("testsuite")) {
        for (const auto test : suite.children("testcase")) {
          if (std::string_view(test.attribute("result").value()) != "skipped" || test.child("failure"))
            continue;
          skipped.insert(std::string(suite.attribute("name").value()) + "." + test.attribute("name").value());
        }
      }
      for (const auto& ended : std::exchange(undecided_, {})) {
        report(ended, skipped.contains(tests_[ended.test]->name) ? Outcome::skipped : Outcome::failed);
      }
    }
    if (program_passed_ == false && !any_failure_seen_)
      problem("GoogleTest reports a failure outside any test");
  }

  void report_early_exit(const ProcessEnd& end) {
    if (in_test_) {
      problem("the program " + end.describe() + " in a test that its filter could not leave out");
    } else if (!suite_.empty()) {
      problem("the program " + end.describe() + " in SetUpTestSuite or TearDownTestSuite of " + suite_);
      report_unstarted(suite_, Outcome::error, "never started: the program " + end.describe() + " before it");
    } else {
      problem("the program " + end.describe() +
              (any_test_begun_ ? " after a test" : " before its first test") + ", without finishing");
    }
  }

  void report_unstarted(const std::string& suite, Outcome outcome, const std::string& message) {
    for (std::size_t test = 0; test < tests_.size(); ++test) {
      if (begun_[test] || (!suite.empty() && tests_[test]->file != suite)) continue;
      begun_[test] = true;
      progress_.emplace_back(progress::Verdict{test, outcome, 0, message});
    }
  }

  void problem(std::string message) {
    any_failure_seen_ = true;
    progress_.emplace_back(progress::Problem{std::move(message)});
  }

  Invocation invocation_;
  std::vector<const Test*> tests_;
  BatchPlace place_;
  GtestOutput output_;
  std::optional<Source> listener_;
  std::optional<Source> stream_;
  std::list<Source> others_;
  Tail relayed_{place_.scratch / rank_file::progress};
  double relayed_at_ = 0;
  std::string received_;
  LineSplitter lines_{1U << 20U};
  std::vector<Progress> progress_;

  std::vector<bool> begun_;
  std::vector<bool> passed_;
  std::string suite_;
  bool in_test_ = false;
  std::optional<std::size_t> running_;  // empty also in a test that is not of the batch
  std::optional<Ended> ended_;
  std::optional<std::size_t> repeated_;
  std::string failed_repeat_;  // it counts if its round fails, since it may have been a skip
  std::vector<Ended> undecided_;
  bool follows_failure_ = false;               // or a skip, which the stream does not tell apart
  std::vector<Ended> maybe_cut_by_fail_fast_;  // tests since then that gave no reason for not passing
  Messages test_messages_;
  Messages suite_messages_;
  Messages program_messages_;
  bool any_test_begun_ = false;
  bool any_failure_seen_ = false;
  std::optional<bool> program_passed_;
};

}  // namespace

std::unique_ptr<Batch> new_gtest_batch(Invocation invocation, const std::vector<const Test*>& tests,
                                       BatchPlace place) {
  return std::make_unique<GtestBatch>(std::move(invocation), tests, std::move(place));
}

Environment without_gtest_overrides(Environment environment) {
  for (const char* name :
       {"GTEST_TOTAL_SHARDS", "GTEST_SHARD_INDEX", "GTEST_SHARD_STATUS_FILE", "GTEST_FAIL_FAST",
        "TESTBRIDGE_TEST_RUNNER_FAIL_FAST", "GTEST_BRIEF", "GTEST_OUTPUT", "GTEST_STREAM_RESULT_TO",
        "XML_OUTPUT_FILE", "TEST_PREMATURE_EXIT_FILE"}) {
    environment.erase(name);
  }
  return environment;
}

}  // namespace testbay
