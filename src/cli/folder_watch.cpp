#include "cli/folder_watch.hpp"

#include "os/event_loop.hpp"
#include "os/files.hpp"
#include "store/run_folder.hpp"
#include "text/strings.hpp"

namespace testbay {

void FolderWatch::observe(const Event& event) {
  std::visit(
      [&]<class What>(const What& what) {
        if constexpr (std::is_same_v<What, event::Started>) {
          running_.insert(what.job);
        } else if constexpr (requires { what.job; } && !std::is_same_v<What, event::ReproCommand>) {
          if (running_.erase(what.job) > 0)
            active_since_check_.insert(record_.results()[what.job].lane.suite);
        }
      },
      event);
}

void FolderWatch::check_now_and_then() {
  constexpr double interval = 0.2;
  if (now() < check_due_) return;
  if (const auto error = loss()) throw Error(*error);
  check_due_ = now() + interval;
  active_since_check_.clear();
}

// With no test under way it was a listing, a set-up or a clean-up, and those leave no event.
std::set<std::string> FolderWatch::suspects() const {
  auto suites = active_since_check_;
  for (const JobId job : running_) suites.insert(record_.results()[job].lane.suite);
  if (suites.empty()) suites.insert(record_.start().suites.begin(), record_.start().suites.end());
  return suites;
}

std::optional<Error> FolderWatch::loss() const {
  std::error_code unknown;
  fs::path lost = record_.folder() / journal_name;
  if (fs::exists(lost, unknown) || unknown) return std::nullopt;
  while (!fs::exists(lost.parent_path(), unknown) && !unknown) lost = lost.parent_path();
  const auto suites = suspects();
  return SetupError(lost.string() + " was deleted while " + (suites.size() == 1 ? "suite " : "suites ") +
                    join({suites.begin(), suites.end()}, ", ") +
                    " ran, and the run's journal and logs are lost; keep tests and commands from deleting " +
                    record_.start().folder + "/.testbay");
}

}  // namespace testbay
