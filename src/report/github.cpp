#include "report/github.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>

#include "model/error.hpp"
#include "os/files.hpp"
#include "report/checkout.hpp"
#include "report/describe.hpp"
#include "report/failures.hpp"
#include "text/printable.hpp"
#include "text/strings.hpp"
#include "text/units.hpp"

namespace testbay {
namespace {

// GitHub's limits for one step. It drops further annotations of a level, and all of a larger summary.
constexpr std::size_t most_annotations = 10;
constexpr std::size_t largest_summary = 1U << 20U;
constexpr std::size_t longest_annotation = 3000;
constexpr std::size_t most_summary_entries = 50;
constexpr std::size_t summary_entries_open = 3;
constexpr std::size_t longest_summary_block = 4000;

std::string as_command_data(std::string_view text) {
  return replace_all(replace_all(printable(text), "%", "%25"), "\n", "%0A");
}

std::string as_command_property(std::string_view text) {
  return replace_all(replace_all(as_command_data(printable_name(text)), ":", "%3A"), ",", "%2C");
}

std::string annotation(std::string_view level, const std::optional<SourceLine>& place, std::string_view title,
                       std::string_view message) {
  std::string properties;
  if (place) properties += "file=" + as_command_property(place->file) + ",";
  if (place && place->line > 0) properties += fmt::format("line={},", place->line);
  return fmt::format("::{} {}title={}::{}", level, properties,
                     as_command_property(fit(printable_name(title), 200)),
                     as_command_data(abridge(message, longest_annotation)));
}

// A test with the same outcome on several targets or tools gets one annotation, because GitHub shows few.
std::vector<std::vector<const Result*>> failures_by_test(const Record& record, bool blocking) {
  const auto key = [](const Result& result) {
    return std::tie(result.lane.suite, result.id, result.outcome);
  };
  std::vector<std::vector<const Result*>> groups;
  for (const JobId job : failures_in(record)) {
    const Result& result = record.results()[job];
    if (result.blocks() != blocking || (result.outcome == Outcome::findings && has_fault(result.findings)))
      continue;
    if (groups.empty() || key(*groups.back().front()) != key(result)) groups.emplace_back();
    groups.back().push_back(&result);
  }
  return groups;
}

// Prints the annotations of one level: errors for what fails the run, or warnings for what does not.
void annotate(const Record& record, const Checkout& checkout, bool blocking, Console& console) {
  const std::string_view level = blocking ? "error" : "warning";
  auto findings = shared_findings(record);
  std::erase_if(findings, [&](const SharedFinding& shared) { return shared.blocks != blocking; });
  const auto failures = failures_by_test(record, blocking);

  std::vector<std::string> lines;
  if (blocking && !record.complete())
    lines.push_back(annotation(level, {}, "testbay stopped early", record.end().reason));
  if (blocking && record.end().status == exit_status::no_tests)
    lines.push_back(annotation(level, {}, "testbay ran no test", "None was selected, or all were skipped."));
  const std::size_t total = lines.size() + findings.size() + failures.size();
  const std::size_t shown = total > most_annotations ? most_annotations - 1 : total;
  for (const SharedFinding& shared : findings) {
    if (lines.size() == shown) break;
    const Finding& finding = shared.finding;
    lines.push_back(annotation(level, checkout.line_of(finding), finding_title(finding),
                               describe_shared(record, shared, 5)));
  }
  for (const auto& alike : failures) {
    if (lines.size() == shown) break;
    const Result& result = *alike.front();
    const std::string outcome(name_of(result.outcome));
    std::string message = result.message.empty() ? outcome : result.message;
    for (std::size_t i = 1; i < alike.size(); ++i)
      message += "\nalso " + outcome + ": " + job_title(*alike[i]);
    lines.push_back(annotation(level, checkout.line_of(result), outcome + ": " + job_title(result), message));
  }
  if (total > shown) {
    lines.push_back(annotation(level, {}, "testbay",
                               fmt::format("{} more are in the log and the job's summary.", total - shown)));
  }
  for (const auto& line : lines) console.command(line);
}

// Users' text is only ever in a fenced block or in <code>, so that Markdown, mentions and emoji do not apply.
// <code> is safe only in a line that starts with a block's tag, because Markdown is not parsed there.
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
  const auto output = test_output(result.log);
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

// Markdown of at most `room` bytes.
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

void append_job_summary(const Record& record, const std::string& path) {
  // Earlier commands of the step have written to the same file.
  std::error_code error;
  const auto size = fs::file_size(path, error);
  const std::size_t used = error ? 0 : std::min<std::size_t>(size, largest_summary);
  OutputFile file(path, OutputFile::Mode::append);
  file.write(job_summary(record, largest_summary - used));
  file.flush();
}

}  // namespace

void report_to_github(const Record& record, const Environment& environment, Console& console) {
  if (lookup(environment, "GITHUB_ACTIONS") != "true") return;
  const Checkout checkout(record, environment);
  for (const bool blocking : {true, false}) annotate(record, checkout, blocking, console);
  try {
    const auto path = lookup(environment, "GITHUB_STEP_SUMMARY").value_or("");
    if (!path.empty()) append_job_summary(record, path);
  } catch (const Error& error) {  // only a notice, because a container often lacks the file
    console.command(annotation("notice", {}, "testbay wrote no job summary", error.what()));
  }
  console.flush();
}

}  // namespace testbay
