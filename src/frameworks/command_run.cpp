#include "frameworks/command_run.hpp"

#include <algorithm>
#include <map>

#include "os/files.hpp"
#include "os/scripts.hpp"
#include "text/cmake_regex.hpp"
#include "text/strings.hpp"

namespace testbay {
namespace {

// Longer output is searched in windows that overlap.
constexpr std::size_t longest_window = 16U << 20U;
constexpr std::size_t overlap = 1U << 20U;

class CommandRun : public Batch {
 public:
  CommandRun(Invocation invocation, const PassRules& rules)
      : invocation_(std::move(invocation)), rules_(rules), awaits_match_(!rules.timeout_patterns.empty()) {
    for (const auto* patterns : {&rules.pass_patterns, &rules.fail_patterns, &rules.skip_patterns}) {
      for (const auto& pattern : *patterns) found_[pattern] = false;
    }
    for (const auto& file : rules.required_files) {
      if (std::error_code ignored; !fs::exists(fs::path(invocation_.folder) / file, ignored))
        missing_file_ = file;
    }
  }

  Command command(Environment environment) const override {
    if (!missing_file_.empty()) return {{missing_file_}, {}, invocation_.folder};
    Command command = invocation_.in(std::move(environment));
    if (rules_.may_leave_server) command.strays = Strays::spared;
    if (!rules_.may_leave_server && !found_.empty()) command.strays = Strays::killed_after_output;
    return command;
  }
  void receive() override {}
  std::vector<Progress> take_progress() override { return std::exchange(progress_, {}); }
  bool has_own_output(std::size_t /*test*/) const override { return true; }

  void route_output(std::string_view bytes, const OutputSink& sink) override {
    sink(0, bytes);
    if (found_.empty() && !awaits_match_) return;
    window_ += bytes;
    if (awaits_match_) search_for_timeout();
    if (window_.size() < longest_window) return;
    search();
    window_.erase(0, window_.size() - overlap);
  }

  std::optional<double> take_new_timeout() override { return std::exchange(new_timeout_, std::nullopt); }

  void finish(std::optional<ProcessEnd> end, const OutputSink& /*sink*/) override {
    if (!end || (end->how != ProcessEnd::How::exited && end->how != ProcessEnd::How::not_started)) return;
    if (!window_.empty() && !window_.ends_with('\n')) window_ += '\n';  // as CTest does
    search();
    auto [outcome, message] = judge(*end);
    if (fails_run(outcome) && missing_file_.empty()) message += line_ends_hint(invocation_.argv[0]);
    const double ended = end->at > 0 ? from_machine_time(end->at) : now();
    progress_.emplace_back(
        progress::Verdict{0, outcome, std::max(0.0, ended - started_), std::move(message)});
  }

 private:
  void search() {
    if (contains(window_, "\r\n")) window_ = replace_all(window_, "\r\n", "\n");
    for (auto& [pattern, found] : found_) found = found || cmake_regex_finds(pattern, window_);
  }

  // In whole lines, as CTest does.
  void search_for_timeout() {
    auto lines = std::string_view(window_).substr(0, window_.rfind('\n') + 1);
    lines.remove_prefix(lines.size() - std::min(lines.size(), overlap));
    awaits_match_ = std::ranges::none_of(rules_.timeout_patterns, [&](const std::string& pattern) {
      return cmake_regex_finds(pattern, lines);
    });
    if (!awaits_match_) new_timeout_ = rules_.timeout_after_match;
  }

  const std::string* first_found(const std::vector<std::string>& patterns) const {
    const auto match =
        std::ranges::find_if(patterns, [&](const std::string& pattern) { return found_.at(pattern); });
    return match == patterns.end() ? nullptr : &*match;
  }

  // Empty if the test has passed, WILL_FAIL aside.
  std::string failure_reason(const ProcessEnd& end) const {
    if (const auto* pattern = first_found(rules_.fail_patterns))
      return "its output matches the failing pattern " + *pattern;
    if (rules_.pass_patterns.empty()) return end.exited_with(0) ? "" : "the command " + end.describe();
    if (first_found(rules_.pass_patterns) != nullptr) return "";
    return "its output matches no passing pattern: " + join(rules_.pass_patterns, "  ");
  }

  std::pair<Outcome, std::string> judge(const ProcessEnd& end) const {
    if (!missing_file_.empty())
      return {Outcome::error, "never started: the required file " + missing_file_ + " is missing"};
    if (std::error_code ignored; end.how == ProcessEnd::How::not_started && !invocation_.folder.empty() &&
                                 !fs::is_directory(invocation_.folder, ignored))
      return {Outcome::error, "never started: its working folder " + invocation_.folder + " is missing"};
    if (end.how == ProcessEnd::How::not_started)
      return {Outcome::error, invocation_.argv[0] + " " + end.describe()};
    if (end.value == rules_.skip_status) return {Outcome::skipped, "the command " + end.describe()};
    if (const auto* pattern = first_found(rules_.skip_patterns))
      return {Outcome::skipped, "its output matches the skipping pattern " + *pattern};
    auto why = failure_reason(end);
    if (!rules_.will_fail) return {why.empty() ? Outcome::passed : Outcome::failed, std::move(why)};
    if (why.empty()) return {Outcome::failed, "it has WILL_FAIL, and did not fail"};
    return {Outcome::passed, "as WILL_FAIL asks, " + why};
  }

  Invocation invocation_;
  const PassRules& rules_;
  bool awaits_match_;
  std::optional<double> new_timeout_;
  std::string missing_file_;  // is run in place of the test, so that the start fails
  std::map<std::string, bool> found_;
  std::string window_;
  std::vector<Progress> progress_ = {progress::Began{0}};
  double started_ = now();
};

}  // namespace

std::unique_ptr<Batch> new_command_run(Invocation invocation, const PassRules& rules) {
  return std::make_unique<CommandRun>(std::move(invocation), rules);
}

}  // namespace testbay
