#include "frameworks/catch2_batch.hpp"

#include <pugixml.hpp>
#include <unordered_map>

#include "os/files.hpp"
#include "text/lines.hpp"
#include "text/printable.hpp"
#include "text/strings.hpp"

namespace testbay {
namespace {

constexpr std::size_t longest_failure = 32'000;
constexpr std::size_t longest_element = 64'000;

// Text in the report is escaped, so a line that starts with a tag is one. Each element that says something
// is parsed by itself: a test case can be any length, and one that crashes is never closed.
class Catch2Batch : public Batch {
 public:
  Catch2Batch(std::vector<std::string> argv, const std::vector<const Test*>& tests, const BatchPlace& place)
      : argv_(std::move(argv)),
        report_(place.loop, make_pipe(place.scratch / "report"), place.on_activity),
        begun_(tests.size()) {
    for (std::size_t i = 0; i < tests.size(); ++i) by_name_.emplace(tests[i]->name, i);
    argv_.insert(argv_.end(), {"--reporter", "xml", "--out", place.scratch / "report"});
  }

  Command command(Environment environment) const override {
    return {argv_, without_catch2_overrides(std::move(environment)), ""};
  }

  void receive() override {
    report_.read([&](std::string_view bytes) { received_ += bytes; });
  }

  // Catch2 puts std::cout and std::cerr into its report. The rest carries no mark of whose it is.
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
    if (in_stranger_) {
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
    return any_failed_ || (status == all_skipped && !any_passed_);
  }

  static pugi::xml_node parse(pugi::xml_document& document, const std::string& text) {
    document.load_buffer(text.data(), text.size(), pugi::parse_default | pugi::parse_trim_pcdata,
                         pugi::encoding_utf8);
    return document.first_child();  // as much as there is, if it was cut short
  }

  void read_line(std::string_view line) {
    const auto tag = trim(line);
    const auto name = tag.starts_with('<') ? tag.substr(1, tag.find_first_of(" >/", 2) - 1) : "";
    if (!open_.empty()) {
      if (element_.size() < longest_element) element_.append(line) += '\n';
      if (contains(line, "</" + open_ + ">")) end_element();
    } else if (name == "TestCase" || name == "Section" || name == "OverallResult") {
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
      open_ = name;
      element_ = std::string(tag) + '\n';
      if (tag.ends_with("/>") || contains(tag, "</" + open_ + ">")) end_element();
    }
  }

  void read_start(std::string_view name, pugi::xml_node node) {
    if (name == "Section") sections_.emplace_back(node.attribute("name").value());
    if (name == "OverallResult") {
      passed_ = node.attribute("success").as_bool();
      skipped_ = node.attribute("skips").as_int() > 0;
    }
    if (name != "TestCase") return;
    name_ = node.attribute("name").value();
    const std::string_view tags = node.attribute("tags").value();
    may_fail_ = contains(tags, "[!mayfail]") || contains(tags, "[!shouldfail]");
    const auto found = by_name_.find(name_);
    in_stranger_ = found == by_name_.end() || begun_[found->second];
    any_begun_ = true;
    passed_ = skipped_ = fatal_ = false;
    message_.clear();
    started_ = now();
    if (in_stranger_) {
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
    const std::string name = std::exchange(open_, {});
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
    any_failed_ = any_failed_ || !passed_;
    any_passed_ = any_passed_ || (passed_ && !skipped_);
    if (fatal_) return;  // Catch2 now dies of the signal, and the test has crashed
    if (in_stranger_ && !passed_ && by_name_.contains(name_))
      problem("a second test case named '" + name_ + "' failed\n" + message_);
    if (running_) {
      progress::Verdict verdict{*running_, Outcome::passed, now() - started_, ""};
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
    in_stranger_ = false;
    progress_.emplace_back(progress::Between{});
  }

  void problem(std::string message) { progress_.emplace_back(progress::Problem{std::move(message)}); }

  std::vector<std::string> argv_;
  Source report_;
  std::unordered_map<std::string, std::size_t> by_name_;
  std::string received_;
  LineSplitter lines_{longest_element};
  std::vector<Progress> progress_;
  std::vector<bool> begun_;
  bool has_raw_output_ = false;
  bool any_begun_ = false;
  bool any_failed_ = false;
  bool any_passed_ = false;
  bool ended_ = false;

  // Of the test case that is running.
  std::string name_;
  std::optional<std::size_t> running_;
  bool in_stranger_ = false;
  double started_ = 0;
  std::vector<std::string> sections_;
  std::string open_;  // the name of the element that is being gathered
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

std::unique_ptr<Batch> new_catch2_batch(std::vector<std::string> argv, const std::vector<const Test*>& tests,
                                        const BatchPlace& place) {
  return std::make_unique<Catch2Batch>(std::move(argv), tests, place);
}

Environment without_catch2_overrides(Environment environment) {
  for (const char* name :
       {"BAZEL_TEST", "XML_OUTPUT_FILE", "TESTBRIDGE_TEST_ONLY", "TEST_SHARD_INDEX", "TEST_TOTAL_SHARDS"})
    environment.erase(name);
  return environment;
}

}  // namespace testbay
