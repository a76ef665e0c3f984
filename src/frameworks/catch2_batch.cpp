#include "frameworks/catch2_batch.hpp"

#include <algorithm>
#include <map>
#include <pugixml.hpp>

#include "os/files.hpp"
#include "text/lines.hpp"
#include "text/printable.hpp"
#include "text/strings.hpp"

namespace testbay {
namespace {

constexpr std::size_t longest_failure = 32'000;
constexpr std::size_t longest_element = 64'000;

// Text in the report is escaped, so a line that starts with '<' is a tag. Each element of interest is parsed
// by itself, because a test case can be any length, and one that crashes is never closed.
class Catch2Batch : public Batch {
 public:
  Catch2Batch(std::vector<std::string> argv, const std::vector<Catch2Case>& cases, const BatchPlace& place)
      : argv_(std::move(argv)),
        report_(place.loop, make_pipe(place.scratch / "report"), place.on_activity),
        begun_(cases.size()) {
    for (std::size_t i = 0; i < cases.size(); ++i) index_by_case_.emplace(cases[i], i);
    // Catch2 refuses an option that it has had already.
    const auto sets_durations = [](const std::string& arg) {
      return arg.starts_with("-d") || arg.starts_with("--durations");
    };
    if (std::ranges::none_of(argv_, sets_durations)) argv_.insert(argv_.end(), {"--durations", "yes"});
    argv_.insert(argv_.end(), {"--reporter", "xml", "--out", place.scratch / "report"});
  }

  Command command(Environment environment) const override {
    environment.erase("TESTBRIDGE_TEST_ONLY");  // it would replace the batch's specs
    return {argv_, without_catch2_overrides(std::move(environment)), ""};
  }

  void receive() override {
    report_.read([&](std::string_view bytes) { received_ += bytes; });
  }

  // Catch2 puts std::cout and std::cerr into its report. Other output has no known test, unless there is one.
  void route_output(std::string_view bytes, const OutputSink& sink) override {
    sink(begun_.size() == 1 ? std::optional<std::size_t>(0) : std::nullopt, bytes);
    has_raw_output_ = true;
  }

  std::vector<Progress> take_progress() override {
    lines_.feed(std::exchange(received_, {}), [&](std::string_view line) { read_line(line); });
    // The start of a test case is flushed without its newline.
    if (const auto rest = trim(lines_.partial()); rest.starts_with("<TestCase ") && rest.ends_with('>'))
      lines_.feed("\n", [&](std::string_view line) { read_line(line); });
    return std::exchange(progress_, {});
  }

  bool has_own_output(std::size_t /*test*/) const override { return begun_.size() == 1 || !has_raw_output_; }

  void finish(std::optional<ProcessEnd> end, const OutputSink& /*sink*/) override {
    for (receive(); !received_.empty(); receive()) progress_ = take_progress();
    if (!end || running_) return;
    if (in_other_test_) {
      problem("the program " + end->describe() + " in a test that its filter could not leave out");
    } else if (!ended_) {
      problem("the program " + end->describe() + (any_begun_ ? " after a test" : " before its first test") +
              ", without finishing");
    } else if (end->how != ProcessEnd::How::exited || (end->value != 0 && !explains_status(end->value))) {
      problem("the program " + end->describe() + " after its tests had ended");
    }
  }

 private:
  bool explains_status(int status) const {
    constexpr int all_skipped = 4;
    constexpr int some_failed = 42;
    constexpr int highest = 255;
    if (failed_cases_ == 0) return status == all_skipped && !any_passed_;
    // Before version 3.7 it counts the failed assertions, and one for each [!shouldfail] that has not failed.
    return status == some_failed ||
           (status >= std::min(failed_assertions_, highest) && status - failed_cases_ <= failed_assertions_);
  }

  static pugi::xml_node parse(pugi::xml_document& document, const std::string& text) {
    document.load_buffer(text.data(), text.size(), pugi::parse_default | pugi::parse_trim_pcdata,
                         pugi::encoding_utf8);
    return document.first_child();  // as much as there is, if it was cut short
  }

  void read_line(std::string_view line) {
    const auto tag = trim(line);
    const auto name = tag.starts_with('<') ? tag.substr(1, tag.find_first_of(" >/", 2) - 1) : "";
    if (!open_element_.empty()) {
      if (element_.size() < longest_element) element_.append(line) += '\n';
      if (contains(line, "</" + open_element_ + ">")) end_element();
    } else if (name == "TestCase" || name == "Section" || name == "OverallResult" ||
               name == "OverallResults") {
      pugi::xml_document document;
      read_start(name, parse(document, std::string(tag)));
      if (tag.ends_with("/>") && name == "Section") sections_.pop_back();
    } else if (name == "/Section" && !sections_.empty()) {
      sections_.pop_back();
    } else if (name == "/TestCase") {
      end_test();
    } else if (name == "/Catch" || name == "/Catch2TestRun") {
      ended_ = true;
    } else if (contains(" Expression Exception FatalErrorCondition Failure Skip Info Warning StdOut StdErr ",
                        " " + std::string(name) + " ")) {
      open_element_ = name;
      element_ = std::string(tag) + '\n';
      if (tag.ends_with("/>") || contains(tag, "</" + open_element_ + ">")) end_element();
    }
  }

  void read_start(std::string_view name, pugi::xml_node node) {
    if (name == "Section") sections_.emplace_back(node.attribute("name").value());
    if (name == "OverallResult") {
      passed_ = node.attribute("success").as_bool();
      seconds_ = node.attribute("durationInSeconds").as_double(now() - started_);
      skipped_ = node.attribute("skips").as_int() > 0;
    }
    if (name == "OverallResults")
      failed_assertions_ = node.attribute("failures").as_int();  // the last one has the run's totals
    if (name != "TestCase") return;
    const std::string_view tags = node.attribute("tags").value();
    may_fail_ = contains(tags, "[!mayfail]") || contains(tags, "[!shouldfail]");
    case_ = {node.attribute("name").value()};
    if (!index_by_case_.contains(case_))
      case_ = {case_.name, std::string(tags), node.attribute("filename").value(),
               node.attribute("line").value()};
    const auto [first, last] = index_by_case_.equal_range(case_);
    const auto found = std::find_if(first, last, [&](const auto& place) { return !begun_[place.second]; });
    in_other_test_ = found == last;
    any_begun_ = true;
    passed_ = skipped_ = fatal_ = false;
    message_.clear();
    started_ = now();
    if (in_other_test_) {
      progress_.emplace_back(progress::Between{});
      return;
    }
    running_ = found->second;
    begun_[*running_] = true;
    progress_.emplace_back(progress::Began{*running_});
  }

  void end_element() {
    pugi::xml_document document;
    const auto node = parse(document, element_);
    const std::string name = std::exchange(open_element_, {});
    std::string text = node.child_value();
    if (name == "StdOut" || name == "StdErr" || name == "Warning") {
      if (running_) progress_.emplace_back(progress::Output{*running_, text + '\n'});
      return;
    }
    if (name == "Info") {
      context_ += "\n  with " + text;
      return;
    }
    const auto context = std::exchange(context_, {});
    if (name == "Skip") reason_ = text;
    if (name == "Skip" || node.attribute("success").as_bool() || message_.size() > longest_failure) return;
    fatal_ = fatal_ || name == "FatalErrorCondition" || node.child("FatalErrorCondition");
    if (name == "Exception") text = "unexpected exception: " + text;
    if (name == "Expression") {
      text = std::string(node.attribute("type").value()) + "(" + node.child_value("Original") + ") failed";
      text += node.child("Exception") ? std::string(" by throwing: ") + node.child_value("Exception")
                                      : std::string(" as ") + node.child_value("Expanded");
    }
    if (!sections_.empty()) text += "\n  in " + join(sections_, " / ");
    message_ += (message_.empty() ? "" : "\n") + std::string(node.attribute("filename").value()) + ":" +
                node.attribute("line").value() + ": " + text + context;
  }

  void end_test() {
    failed_cases_ += passed_ ? 0 : 1;
    any_passed_ = any_passed_ || (passed_ && !skipped_);
    if (fatal_) return;  // Catch2 now dies of the signal, and the test has crashed
    if (in_other_test_ && !passed_ && index_by_case_.contains(case_))
      problem("a second test case named '" + case_.name + "' failed\n" + message_);
    if (!running_ && !in_other_test_ && !passed_)
      problem("a test case failed after a child that it had forked went on with the program\n" + message_);
    if (running_) {
      progress::Verdict verdict{*running_, Outcome::passed, seconds_, ""};
      if (!passed_) {
        verdict.outcome = Outcome::failed;
        verdict.message =
            message_.empty()
                ? "no assertion failed: see its tags and Catch2's arguments, such as [!shouldfail] or -w"
                : message_;
      } else if (skipped_ || (may_fail_ && !message_.empty())) {
        verdict.outcome = skipped_ ? Outcome::skipped : Outcome::xfailed;
        verdict.message = skipped_ ? reason_ : message_;
      }
      progress_.emplace_back(std::move(verdict));
    }
    running_.reset();
    in_other_test_ = false;
    progress_.emplace_back(progress::Between{});
  }

  void problem(std::string message) { progress_.emplace_back(progress::Problem{std::move(message)}); }

  std::vector<std::string> argv_;
  Source report_;
  std::multimap<Catch2Case, std::size_t> index_by_case_;
  std::string received_;
  LineSplitter lines_{longest_element};
  std::vector<Progress> progress_;
  std::vector<bool> begun_;
  bool has_raw_output_ = false;
  bool any_begun_ = false;
  int failed_cases_ = 0;
  int failed_assertions_ = 0;
  bool any_passed_ = false;
  bool ended_ = false;

  // Of the test case that is running.
  Catch2Case case_;
  std::optional<std::size_t> running_;
  bool in_other_test_ = false;
  double started_ = 0;
  double seconds_ = 0;
  std::vector<std::string> sections_;
  std::string open_element_;  // the name of the element that is being gathered
  std::string element_;
  std::string context_;
  std::string message_;
  std::string reason_;
  bool may_fail_ = false;
  bool passed_ = false;
  bool skipped_ = false;
  bool fatal_ = false;
};

}  // namespace

std::unique_ptr<Batch> new_catch2_batch(std::vector<std::string> argv, const std::vector<Catch2Case>& cases,
                                        const BatchPlace& place) {
  return std::make_unique<Catch2Batch>(std::move(argv), cases, place);
}

Environment without_catch2_overrides(Environment environment) {
  for (const char* name :
       {"XML_OUTPUT_FILE", "TEST_SHARD_INDEX", "TEST_TOTAL_SHARDS", "TEST_PREMATURE_EXIT_FILE"})
    environment.erase(name);
  return environment;
}

}  // namespace testbay
