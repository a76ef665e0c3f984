// Runs sbatch, squeue and scancel. It holds their paths and environment, and no state of any job.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "os/process.hpp"

namespace testbay {

struct ArrayJob {
  std::string id;
  std::string cluster;  // empty for the local one
};

struct TaskState {
  std::string name;    // as in PENDING
  std::string reason;  // why it is pending

  bool is_over() const;
};

// A command that fails throws a SetupError with Slurm's message.
class Slurm {
 public:
  // Throws a UsageError for an argument that would keep the tasks from being followed.
  Slurm(std::vector<std::string> sbatch_args, Environment environment);

  // `tasks` is as for --array, and in `output`, %a stands for the task.
  ArrayJob submit(const std::string& tasks, const std::string& output,
                  const std::vector<std::string>& argv) const;
  // By the task's index. A task that ended some minutes ago is missing, because Slurm forgets it.
  std::map<unsigned, TaskState> states(const ArrayJob& job) const;
  Command cancel_command(const ArrayJob& job) const;

 private:
  Command command_for(const ArrayJob& job, std::vector<std::string> argv) const;

  std::vector<std::string> sbatch_args_;
  Environment environment_;
  std::filesystem::path sbatch_;
  std::filesystem::path squeue_;
  std::filesystem::path scancel_;
};

constexpr double slurm_timeout = 120;

}  // namespace testbay
