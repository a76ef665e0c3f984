// A launcher starts one command as several ranks. The class finds a suite's launcher, checks that it suits
// the program's MPI, and builds its command lines. It starts no ranks itself.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "launchers/kinds.hpp"
#include "os/process.hpp"

namespace testbay {

// The suite that a launcher is for.
struct LaunchedSuite {
  std::filesystem::path base;
  const Environment& environment;
  std::string python;
  std::filesystem::path program;  // empty if it has no one program
};

class Launcher {
 public:
  // Throws a SetupError if it is not installed, or cannot start the suite's program.
  Launcher(LaunchOptions options, const LaunchedSuite& suite);

  // Of its program, for messages.
  const std::string& name() const { return name_; }
  std::optional<Mpi> mpi() const { return kind_ == nullptr ? std::nullopt : kind_->mpi; }
  VisibleGpus visible_gpus() const;
  // The variables that can tell a process its rank. The first set whose `rank` is defined decides.
  std::vector<RankVariables> variables() const;
  // Empty unless the user has named one. Then it must be set in each rank, and overrides `variables`.
  const std::string& local_rank_variable() const { return options_.local_rank_variable; }
  // Whether the launcher gives each rank its own value of the variable.
  bool sets(std::string_view variable) const;

  Command wrap(Command command, const Ranks& ranks) const;

 private:
  void find_mpi(std::optional<Mpi> wanted, const Environment& environment);

  LaunchOptions options_;
  const LauncherKind* kind_ = nullptr;  // null for a launcher that testbay does not know
  std::optional<Mpi> programs_mpi_;
  std::vector<std::string> program_;
  std::string name_;
};

// Why ranks that have loaded this MPI cannot run under a launcher of the other.
std::string describe_wrong_mpi(const std::string& who, Mpi built_for);

}  // namespace testbay
