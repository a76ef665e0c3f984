#include "report/failures.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "os/files.hpp"
#include "report/describe.hpp"
#include "store/run_folder.hpp"
#include "text/printable.hpp"
#include "text/shell.hpp"
#include "text/strings.hpp"

namespace testbay {
namespace {

// A merged record does not say which run a result is from, but its log lies in that run's folder.
std::string run_of(const Record& record, const Result& result) {
  if (is_of_first_run(record, result)) return record.start().id;
  std::error_code ignored;
  for (fs::path folder = result.log; folder.has_relative_path(); folder = folder.parent_path()) {
    if (fs::exists(folder / journal_name, ignored))
      return folder.parent_path().filename() == "runs" ? folder.filename() : folder;
  }
  return record.start().id;
}

}  // namespace

std::vector<JobId> failures_in(const Record& record) {
  const auto& results = record.results();
  std::vector<JobId> jobs;
  for (JobId job = 0; job < results.size(); ++job) {
    if (fails_run(results[job].outcome)) jobs.push_back(job);
  }
  // They are sorted by name, because job numbers depend on which lane happened to be listed first.
  std::ranges::sort(jobs, {}, [&](JobId job) {
    const Result& r = results[job];
    return std::tuple_cat(std::tuple(!r.blocks()), std::tie(r.lane.suite, r.id, r.lane.target, r.lane.tool));
  });
  return jobs;
}

std::vector<SharedFinding> shared_findings(const Record& record) {
  std::vector<SharedFinding> all;
  std::map<std::string, std::size_t> places;
  for (const JobId job : failures_in(record)) {
    const Result& result = record.results()[job];
    for (const Finding& finding : result.findings) {
      if (finding.kind == finding_kind::tool_error) continue;
      const auto [place, is_new] = places.emplace(finding.key(), all.size());
      if (is_new) {
        all.push_back({finding, {job}, result.blocks()});
        continue;
      }
      SharedFinding& shared = all[place->second];
      if (finding.host_stack.size() > shared.finding.host_stack.size()) shared.finding = finding;
      if (shared.jobs.back() != job) shared.jobs.push_back(job);
    }
  }
  return all;
}

std::string job_title(const Result& result) {
  const auto lane = describe_lane(result.lane);
  return printable_name(lane.empty() ? result.id : result.id + " [" + lane + "]");
}

std::string describe_shared(const Record& record, const SharedFinding& shared, std::size_t most_tests) {
  std::string text =
      printable(describe_finding(shared.finding)) + "\nfound in " + plural(shared.jobs.size(), "test") + ":";
  for (std::size_t i = 0; i < std::min(shared.jobs.size(), most_tests); ++i)
    text += "\n  " + fit(job_title(record.results()[shared.jobs[i]]), 300);
  if (shared.jobs.size() > most_tests)
    text += "\n  and " + std::to_string(shared.jobs.size() - most_tests) + " more";
  return text;
}

bool is_of_first_run(const Record& record, const Result& result) {
  return result.log.empty() || result.log.starts_with((record.folder() / "").string());
}

std::string show_command_for(const Record& record, const Result& result) {
  return "testbay show " + shell_quoted(result.id) + " " + shell_quoted(run_of(record, result));
}

}  // namespace testbay
