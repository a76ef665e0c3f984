#include "run/tool_instance.hpp"

#include <algorithm>
#include <limits>

#include "os/files.hpp"

namespace testbay {
namespace {

constexpr std::size_t longest_text = 200'000;

}  // namespace

void ToolNews::add(ToolNews more) {
  add_findings(findings, std::move(more.findings));
  if (text.size() < longest_text) text += more.text;
}

ToolInstance::ToolInstance(const Tool& tool, const ToolUse& use,
                           const std::vector<const Suppression*>& suppressions)
    : tool_(tool), log_(use.log), parser_(tool.new_parser(use)), print_limit_(use.print_limit) {
  make_folders(log_.parent_path());
  parser_->suppress([this, &suppressions](const Finding& finding) {
    const auto rule =
        std::ranges::find_if(suppressions, [&](const Suppression* s) { return s->matches(finding); });
    if (rule != suppressions.end()) ++suppressed_[*rule];
    return rule != suppressions.end();
  });
}

ToolNews ToolInstance::read(bool at_rest) {
  if (!file_) file_ = open_to_read(log_);
  const auto parse = [&](std::string_view bytes) {
    if (text_.size() < longest_text) text_ += bytes;
    lines_.feed(bytes, [&](std::string_view line) { parser_->read_line(line); });
  };
  if (file_) read_available(file_.get(), parse, std::numeric_limits<std::size_t>::max());
  if (at_rest) parser_->end_report();
  ToolNews news{parser_->take_findings(), ""};
  any_finding_ = any_finding_ || !news.findings.empty();
  if (!news.findings.empty()) news.text = std::exchange(text_, {});
  if (at_rest) text_.clear();
  return news;
}

Closing ToolInstance::closing(const ProcessEnd& end) const {
  Closing closing = parser_->closing();
  const std::string name(tool_.name());
  if (closing.proves() && is_drowned()) {
    return {Closing::State::drowned, name + " stopped printing after " + std::to_string(print_limit_) +
                                         " findings, with suppressed ones among them"};
  }
  // What a parent tool starts is ours, and exits with 0 whatever the tests do.
  const bool ended_badly = tool_.traits().is_parent && !end.exited_with(0);
  if (closing.state == Closing::State::checked && ended_badly && !any_finding_) {
    return {Closing::State::unfinished, name + " " + end.describe()};
  }
  if (closing.state == Closing::State::unfinished && !end.exited_with(0)) {
    closing.reason = end.describe() + " and " + closing.reason;
  }
  if (!closing.proves())
    closing.reason = name + (closing.state == Closing::State::unusable ? ": " : " ") + closing.reason;
  return closing;
}

Outcome outcome_of(const std::vector<Finding>& findings) {
  return has_fault(findings) ? Outcome::findings : Outcome::error;
}

std::string summary_of(const std::vector<Finding>& findings) {
  const Finding& first = findings.at(0);
  return (first.kind == finding_kind::tool_error ? "the tool could not check it: " : "") + first.message;
}

}  // namespace testbay
