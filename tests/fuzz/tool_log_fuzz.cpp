// The logs of compute-sanitizer and valgrind.
#include <algorithm>

#include "os/process.hpp"
#include "report/describe.hpp"
#include "target.hpp"
#include "text/strings.hpp"
#include "tools/sanitizer_log.hpp"
#include "tools/sanitizer_report.hpp"
#include "tools/suppression.hpp"
#include "tools/valgrind.hpp"

namespace testbay::fuzz {
namespace {

struct Reading {
  std::vector<Finding> findings;
  Closing closing;

  bool is_clean() const { return findings.empty() && closing.proves(); }
};

Reading read_log(bool is_valgrind, std::string_view log) {
  static const auto valgrind = make_valgrind("valgrind", {{}, false, {}, own_program()}, {});
  const auto parser = is_valgrind ? valgrind->new_parser({}) : new_sanitizer_parser(3);
  for (const auto line : split(log, '\n')) parser->read_line(line);
  parser->end_report();
  return {parser->take_findings(), parser->closing()};
}

bool counts_errors(std::string_view line) {
  return consume(line, "========= ERROR SUMMARY: ") && !contains(line, "not printed") &&
         line.find_first_of("123456789") == 0;
}

void check_tool_log(std::string_view input) {
  const bool is_valgrind = take_choice(input, 2) == 1;
  const std::string log(input);
  auto reading = read_log(is_valgrind, log);
  require(reading.closing.state != Closing::State::checked || contains(log, " SUMMARY: "),
          "only a summary shows that a log is whole");
  require(reading.closing.proves() || !reading.closing.reason.empty(), "a log that proves nothing says why");
  if (!is_valgrind && std::ranges::any_of(split(log, '\n'), counts_errors))
    require(!reading.is_clean(), "a log whose summary counts errors is not clean");

  for (Finding& finding : reading.findings) {
    require(!finding.kind.empty(), "a finding has a kind");
    require(std::ranges::count(reading.findings, finding.key(), &Finding::key) == 1, "a fault is there once");
    require(
        Suppression{"*", "", "", "", "", ""}.matches(finding) == (finding.kind != finding_kind::tool_error),
        "anything can be suppressed but a tool's own failure");
    if (finding.kind == finding_kind::device_assert) locate_device_assert(finding, log);
    require(describe_finding(finding).starts_with(finding.message), "a finding leads with its message");
  }

  const std::string fault = is_valgrind
                                ? "\n==7== BEGIN-ERROR\n==7== Invalid write of size 4\n==7== END-ERROR\n"
                                : "\n========= Invalid __global__ write of size 4 bytes\n=========\n";
  const auto around =
      read_log(is_valgrind, log.substr(0, log.size() / 2) + fault + log.substr(log.size() / 2));
  require(std::ranges::count(around.findings, "invalid-write", &Finding::kind) > 0,
          "nothing before or after a fault hides it");
}

const Target tool_log_target("tool_log", check_tool_log);

}  // namespace
}  // namespace testbay::fuzz
