// Whether the folders that a run writes to can be written. It leaves them as they were.
#include "doctor/steps.hpp"
#include "model/error.hpp"
#include "os/environment.hpp"
#include "os/files.hpp"
#include "store/run_folder.hpp"

namespace testbay {
namespace {

// Empty if it can. Permissions alone say nothing of a full disk or a quota, so a file is really written.
std::string why_not_writable(const fs::path& folder) {
  fs::path trial;
  std::string reason;
  try {
    trial = make_temporary_folder(folder);
    write_file(trial / "trial", "trial\n");
  } catch (const Error& error) {
    reason = error.what();
  }
  if (!trial.empty()) remove_folder(trial);
  return reason;
}

void check_temporary_folder(Examination& exam) {
  const auto variable = lookup(exam.plan.environment, "TMPDIR").value_or("");
  const std::string folder = variable.empty() ? "/tmp" : variable;
  const auto reason = why_not_writable(folder);
  if (reason.empty()) return exam.tell({Health::ok, "TMPDIR", folder + " can be written"});
  exam.tell(
      {Health::problem, "TMPDIR", reason, "set TMPDIR to a folder that you can write and that has room"});
  // Every child needs a temporary folder, so the other checks go on in /tmp.
  unset_own_variable("TMPDIR");
  exam.plan.environment.erase("TMPDIR");
}

// A run makes the folders that are missing, so the nearest that is there decides.
fs::path nearest_existing(fs::path path) {
  std::error_code ignored;
  while (path.has_relative_path() && !fs::exists(fs::symlink_status(path, ignored)))
    path = path.parent_path();
  return path;
}

void check_store_folder(const Examination& exam) {
  const auto store = exam.plan.base() / ".testbay";
  auto reason = why_not_writable(nearest_existing(store));
  if (reason.empty()) reason = why_not_writable(nearest_existing(runs_folder_in(exam.plan.base())));
  if (reason.empty()) return exam.tell({Health::ok, ".testbay", store.string() + " can be written"});
  exam.tell({Health::problem, ".testbay", reason,
             "make " + store.string() + " a folder that you can write, or a link to one"});
}

}  // namespace

void check_folders(Examination& exam) {
  check_temporary_folder(exam);
  check_store_folder(exam);
}

}  // namespace testbay
