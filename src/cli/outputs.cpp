#include "cli/outputs.hpp"

#include <unistd.h>

#include <array>
#include <exception>
#include <set>

#include "model/error.hpp"
#include "os/files.hpp"
#include "report/files.hpp"
#include "report/github.hpp"

namespace testbay {
namespace {

struct Format {
  std::string ReportOptions::* path;
  void (*write)(const Record&, const std::string&);
};

constexpr std::array formats = {
    Format{&ReportOptions::json, write_json},
    Format{&ReportOptions::junit, write_junit},
    Format{&ReportOptions::html, write_html},
    Format{&ReportOptions::sarif, write_sarif},
};

}  // namespace

Console open_console(const ReportOptions& options) {
  int fd = STDOUT_FILENO;
  for (const auto& format : formats) {
    if (options.*format.path == "-") fd = STDERR_FILENO;
  }
  return {fd, options.color, inherited_environment()};
}

void claim_report_files(const ReportOptions& options) {
  std::set<std::string> paths;
  for (const auto& format : formats) {
    const std::string& path = options.*format.path;
    if (path.empty()) continue;
    if (!paths.insert(path).second) throw UsageError("two reports cannot both be written to " + path);
    std::error_code ignored;
    if (path != "-" && !fs::is_fifo(path, ignored)) write_file(path, "");
  }
}

SuiteReports suite_reports(const std::vector<Stage>& stages) {
  SuiteReports reports;
  for (const Stage& stage : stages) {
    const auto& path = stage.config.suite.junit;
    if (stage.left_out.empty() && !path.empty()) reports[path].insert(stage.name());
  }
  return reports;
}

SuiteReports suite_reports(const Plan& plan) {
  SuiteReports reports = suite_reports(plan.stages);
  for (const Lane& lane : plan.lanes) {
    if (!lane.suite.junit.empty()) reports[lane.suite.junit].insert(lane.key.suite);
  }
  return reports;
}

void claim_suite_reports(const SuiteReports& reports) {
  for (const auto& [path, suites] : reports) {
    std::error_code ignored;
    if (fs::exists(path, ignored) && !fs::is_regular_file(fs::symlink_status(path, ignored))) continue;
    write_file(path, "");
    fs::remove(path, ignored);
  }
}

void write_report_files(const Record& record, const ReportOptions& options, const SuiteReports& of_suites) {
  std::exception_ptr failure;
  const auto attempt = [&](const auto& write) {
    try {
      write();
    } catch (const Error&) {
      failure = std::current_exception();
    }
  };
  for (const auto& report : of_suites) attempt([&] { write_junit_of(report.second, record, report.first); });
  for (const auto& format : formats) {
    if (!(options.*format.path).empty()) attempt([&] { format.write(record, options.*format.path); });
  }
  Console console = open_console(options);
  report_to_github(record, inherited_environment(), console);
  if (failure) std::rethrow_exception(failure);
}

}  // namespace testbay
