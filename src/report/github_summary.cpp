// The job summary of GitHub Actions. Users' text is only ever in a fenced block or in <code>, where neither
// Markdown nor GitHub's mentions and emoji apply.
#include <fmt/format.h>

#include <algorithm>

#include "model/error.hpp"
#include "report/describe.hpp"
#include "report/failures.hpp"
#include "report/github.hpp"
#include "text/printable.hpp"
#include "text/strings.hpp"
#include "text/units.hpp"

namespace testbay {
namespace {

constexpr std::size_t most_summary_entries = 50;
constexpr std::size_t summary_entries_open = 3;
constexpr std::size_t longest_summary_block = 4000;

// Only for a line that starts with a block's tag, since Markdown is not parsed there.
std::string in_code_tag(std::string_view text) {
  const auto escaped = replace_all(fit(printable_name(text), 300), "&", "&amp;");
  return "<code>" + replace_all(replace_all(escaped, "<", "&lt;"), ">", "&gt;") + "</code>";
}

std::string fenced(std::string_view bytes) {
  std::string text = printable(abridge(bytes, longest_summary_block));
  text.resize(text.find_last_not_of('\n') + 1);
  if (text.empty()) return "";
  std::string fence = "```";
  while (contains(text, fence)) fence += fence;
  return fence + "text\n" + text + "\n" + fence + "\n\n";
}

std::string folded(std::size_t index, const std::string& title, const std::string& body) {
  return fmt::format("<details{}><summary>{}</summary>\n\n{}</details>\n\n",
                     index < summary_entries_open ? " open" : "", title, body);
}

std::string summary_head(const Record& record) {
  const int status = record.end().status;
  std::string_view verdict = status == exit_status::ok ? "✅ testbay: passed" : "❌ testbay: failed";
  if (status == exit_status::no_tests) verdict = "❌ testbay: no test ran";
  std::string names = "|";
  std::string rule = "|";
  std::string counts = "|";
  for (std::size_t i = 0; i < names_of<Outcome>.size(); ++i) {
    const auto count = std::ranges::count(record.results(), static_cast<Outcome>(i), &Result::outcome);
    if (count == 0) continue;
    names += fmt::format(" {} |", names_of<Outcome>.at(i));
    rule += "--:|";
    counts += fmt::format(" {} |", count);
  }
  std::string text =
      fmt::format("\n## {}\n\n{} time |\n{}--:|\n{} {} |\n\n<p>Run {}</p>\n\n", verdict, names, rule, counts,
                  format_duration(record.end().seconds), in_code_tag(record.start().id));
  if (!record.complete()) text += "It stopped early:\n\n" + fenced(record.end().reason);
  return text;
}

std::string summary_of_finding(const Record& record, const SharedFinding& shared, std::size_t index) {
  const Finding& finding = shared.finding;
  std::string title = in_code_tag(finding.kind);
  if (!finding.kernel.empty()) title += " in " + in_code_tag(finding.kernel);
  if (!finding.file.empty()) title += " at " + in_code_tag(fmt::format("{}:{}", finding.file, finding.line));
  return folded(index, title + ", " + plural(shared.jobs.size(), "test"),
                fenced(describe_shared(record, shared, 20)));
}

std::string summary_of_failure(const Record& record, const Result& result, std::size_t index) {
  const auto title = fmt::format("<b>{}</b> {}{}", name_of(result.outcome), in_code_tag(job_title(result)),
                                 result.blocks() ? "" : " (does not fail the run)");
  const auto output = test_output(result);
  return folded(index, title,
                fenced(explanation(result)) + (trim(output).empty() ? "" : "Output:\n\n" + fenced(output)) +
                    fenced(show_command_for(record, result)));
}

std::string summary_notes(const Record& record) {
  std::vector<std::string> lines = record.notes();
  for (const auto& [suite, reason] : record.left_out()) lines.push_back("left out " + suite + ": " + reason);
  for (const auto& [rule, reason, count] : record.suppressed())
    lines.push_back("suppressed " + plural(count, "finding") + " of " + rule + ": " + reason);
  return lines.empty() ? "" : "### Notes\n\n" + fenced(join(lines, "\n"));
}

}  // namespace

std::string job_summary(const Record& record, std::size_t room) {
  std::string text = summary_head(record);
  if (text.size() > room) return "";
  // Only whole entries are added, so that no block is left open.
  const auto add = [&](const std::string& part, std::size_t to_spare = 0) {
    const bool fits = text.size() + part.size() + to_spare <= room;
    if (fits) text += part;
    return fits;
  };
  const auto add_section = [&](std::string_view noun, std::string_view title, std::size_t count,
                               const auto& entry) {
    constexpr std::size_t for_last_lines = 200;
    if (count == 0 || !add(fmt::format("### {}\n\n", title))) return;
    std::size_t shown = 0;
    while (shown < std::min(count, most_summary_entries) && add(entry(shown), for_last_lines)) ++shown;
    if (shown < count) add("Not shown here: " + plural(count - shown, noun) + ".\n\n");
  };
  const auto findings = shared_findings(record);
  add_section("finding", "Findings", findings.size(),
              [&](std::size_t i) { return summary_of_finding(record, findings[i], i); });
  // The findings above have named their tests, so the other failures come first.
  auto failures = failures_in(record);
  std::ranges::stable_sort(failures, {}, [&](JobId job) {
    return std::pair(!record.results()[job].blocks(), record.results()[job].outcome == Outcome::findings);
  });
  add_section("failure", "Failures", failures.size(),
              [&](std::size_t i) { return summary_of_failure(record, record.results()[failures[i]], i); });
  add(summary_notes(record));
  return text;
}

}  // namespace testbay
