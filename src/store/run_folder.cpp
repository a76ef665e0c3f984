#include "store/run_folder.hpp"

#include <fmt/format.h>

#include <array>
#include <chrono>
#include <ctime>

#include "model/error.hpp"
#include "os/files.hpp"

namespace testbay {
namespace {

using Clock = std::chrono::system_clock;

std::string format_utc(Clock::time_point time, const char* format) {
  const std::time_t seconds = Clock::to_time_t(time);
  std::tm parts{};
  ::gmtime_r(&seconds, &parts);
  std::array<char, 64> text{};
  return {text.data(), std::strftime(text.data(), text.size(), format, &parts)};
}

template <class WithLogs>
void resolve_own_logs(WithLogs& owner, const fs::path& folder) {
  if (!owner.log.empty()) owner.log = folder / owner.log;
  for (RankResult& rank : owner.ranks) {
    if (!rank.log.empty()) rank.log = folder / rank.log;
  }
}

bool has_journal(const fs::path& folder) {
  std::error_code ignored;
  return fs::is_regular_file(folder / journal_name, ignored);
}

}  // namespace

fs::path create_own_folder(const fs::path& base) {
  auto folder = base / ".testbay";
  if (std::error_code ignored; !fs::exists(folder / ".gitignore", ignored))
    write_file(folder / ".gitignore", "*\n");
  return folder;
}

fs::path create_run_folder(const fs::path& base) {
  make_folders(base / ".testbay/runs");
  const auto runs = create_own_folder(base) / "runs";
  std::error_code error;
  for (;;) {
    const auto time = Clock::now();
    const auto microseconds = std::chrono::duration_cast<std::chrono::microseconds>(time.time_since_epoch());
    auto folder =
        runs / fmt::format("{}-{:06}", format_utc(time, "%Y%m%d-%H%M%S"), microseconds.count() % 1'000'000);
    if (fs::create_directory(folder, error)) return folder;
    if (error) throw SetupError("cannot create the folder " + folder.string() + ": " + error.message());
  }
}

fs::path find_run_folder(const fs::path& base, const std::string& run) {
  const auto runs = base / ".testbay/runs";
  if (!run.empty()) {
    const auto given = fs::absolute(run).lexically_normal();
    for (const auto& folder : {runs / run, given.filename() == journal_name ? given.parent_path() : given}) {
      if (has_journal(folder)) return folder;
    }
    throw UsageError("'" + run + "' is neither a run in " + runs.string() + " nor a folder with a " +
                     std::string(journal_name));
  }
  fs::path latest;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(runs, ignored)) {
    if (entry.path() > latest && has_journal(entry.path())) latest = entry.path();
  }
  if (latest.empty()) throw SetupError("there is no run in " + runs.string() + "; `testbay run` makes one");
  return latest;
}

void resolve_logs(Attempt& attempt, const fs::path& folder) { resolve_own_logs(attempt, folder); }

void resolve_logs(Result& result, const fs::path& folder) {
  resolve_own_logs(result, folder);
  for (Attempt& attempt : result.attempts) resolve_own_logs(attempt, folder);
}

std::string timestamp() { return format_utc(Clock::now(), "%Y-%m-%dT%H:%M:%SZ"); }

}  // namespace testbay
