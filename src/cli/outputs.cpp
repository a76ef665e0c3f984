#include "cli/outputs.hpp"

#include <unistd.h>

#include <array>
#include <exception>
#include <set>

#include "model/error.hpp"
#include "os/files.hpp"
#include "report/files.hpp"

namespace testbay {
namespace {

struct Format {
  std::string ReportOptions::* path;
  void (*write)(const Record&, const std::string&);
};

constexpr std::array formats = {
    Format{&ReportOptions::json, write_json},
    Format{&ReportOptions::junit, write_junit},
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

void write_report_files(const Record& record, const ReportOptions& options) {
  std::exception_ptr failure;
  for (const auto& format : formats) {
    try {
      if (!(options.*format.path).empty()) format.write(record, options.*format.path);
    } catch (const Error&) {
      failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace testbay
