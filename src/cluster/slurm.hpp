// Slurm's own commands, which do all the queueing and placement.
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
  std::string reason;  // for which it waits

  bool is_over() const;
};

// Each throws a SetupError that has Slurm's own words.
class Slurm {
 public:
  // Throws a UsageError for an argument that would keep the tasks from being followed.
  Slurm(std::vector<std::string> sbatch_args, Environment environment);

  // `tasks` is as for --array, and in `output`, %a stands for the task.
  ArrayJob submit(const std::string& tasks, const std::string& output,
                  const std::vector<std::string>& argv) const;
  // By task. Slurm forgets one some minutes after its end.
  std::map<unsigned, TaskState> states(const ArrayJob& job) const;
  Command cancel_command(const ArrayJob& job) const;

 private:
  Command about(const ArrayJob& job, std::vector<std::string> argv) const;

  std::vector<std::string> sbatch_args_;
  Environment environment_;
  std::filesystem::path sbatch_;
  std::filesystem::path squeue_;
  std::filesystem::path scancel_;
};

constexpr double slurm_timeout = 120;

}  // namespace testbay
