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

namespace testbay {
namespace {

// GitHub's limits for one step. It drops further annotations of a level, and all of a larger summary.
constexpr std::size_t most_annotations = 10;
constexpr std::size_t largest_summary = 1U << 20U;
constexpr std::size_t longest_annotation = 3000;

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
