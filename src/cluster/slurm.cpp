#include "cluster/slurm.hpp"

#include <algorithm>

#include "model/error.hpp"
#include "os/files.hpp"
#include "os/query.hpp"
#include "text/strings.hpp"

namespace testbay {
namespace {

fs::path find_slurm_program(const std::string& name, const Environment& environment) {
  if (const auto program = find_program(name, environment)) return *program;
  throw SetupError(
      "--slurm needs " + name +
      ", which is not on PATH; run this on a login node of the cluster, or add Slurm's programs to PATH");
}

void check_sbatch_argument(const std::string& argument) {
  const auto flag =
      argument.starts_with("--") ? std::string(cut(argument, "=").first) : argument.substr(0, 2);
  if (contains(" -a --array -W --wait --wrap --test-only -o --output -e --error --requeue ",
               " " + flag + " "))
    throw UsageError("--sbatch-arg: " + flag +
                     " cannot be passed, since testbay submits and follows the tasks");
}

}  // namespace

bool TaskState::is_over() const {
  return contains(" BOOT_FAIL CANCELLED COMPLETED DEADLINE FAILED NODE_FAIL OUT_OF_MEMORY PREEMPTED TIMEOUT ",
                  " " + name + " ");
}

Slurm::Slurm(std::vector<std::string> sbatch_args, Environment environment)
    : sbatch_args_(std::move(sbatch_args)), environment_(std::move(environment)) {
  std::ranges::for_each(sbatch_args_, check_sbatch_argument);
  sbatch_ = find_slurm_program("sbatch", environment_);
  squeue_ = find_slurm_program("squeue", environment_);
  scancel_ = find_slurm_program("scancel", environment_);
  // The user's defaults are dropped, because they could hide our jobs or make a command block.
  std::erase_if(environment_, [](const auto& entry) {
    return entry.first.starts_with("SQUEUE_") || entry.first.starts_with("SCANCEL_") ||
           entry.first == "SBATCH_WAIT" || entry.first == "SBATCH_ERROR";
  });
}

ArrayJob Slurm::submit(const std::string& tasks, const std::string& output,
                       const std::vector<std::string>& argv) const {
  // sbatch accepts only a script. This one runs its arguments, so they need no shell quoting.
  const TemporaryFolder folder;
  write_file(folder.path() / "testbay", "#!/bin/sh\nexec \"$@\"\n");
  Command command{{sbatch_}, environment_, ""};
  command.argv.insert(command.argv.end(), sbatch_args_.begin(), sbatch_args_.end());
  // Requeueing is off, because it would repeat the whole task. testbay submits only the tests that are left.
  command.argv.insert(command.argv.end(), {"--parsable", "--no-requeue", "--array=" + tasks,
                                           "--output=" + output, folder.path() / "testbay"});
  command.argv.insert(command.argv.end(), argv.begin(), argv.end());
  const auto answer = query(command, "sbatch", slurm_timeout);
  const auto [id, cluster] = cut(trim(split(trim(answer), '\n').back()), ";");
  if (!to_number<std::uint64_t>(id)) throw SetupError("sbatch printed no job id:\n" + answer);
  return {std::string(id), std::string(cluster)};
}

Command Slurm::command_for(const ArrayJob& job, std::vector<std::string> argv) const {
  if (!job.cluster.empty()) argv.push_back("--clusters=" + job.cluster);
  return {std::move(argv), environment_, ""};
}

std::map<unsigned, TaskState> Slurm::states(const ArrayJob& job) const {
  std::string answer;
  try {
    answer = query(command_for(job, {squeue_, "--noheader", "--array", "--all", "--states=all",
                                     "--jobs=" + job.id, "--format=%K %T %r"}),
                   "squeue", slurm_timeout);
  } catch (const SetupError& error) {
    if (!contains(error.what(), "Invalid job id")) throw;
  }
  std::map<unsigned, TaskState> states;
  for (const auto line : split(answer, '\n')) {
    const auto [task, rest] = cut(trim(line), " ");
    const auto [name, reason] = cut(rest, " ");
    if (const auto number = to_number<unsigned>(task))
      states[*number] = {std::string(name), std::string(reason)};
  }
  return states;
}

Command Slurm::cancel_command(const ArrayJob& job) const {
  return command_for(job, {scancel_, "--quiet", job.id});
}

}  // namespace testbay
