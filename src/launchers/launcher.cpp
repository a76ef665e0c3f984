#include "launchers/launcher.hpp"

#include <fmt/format.h>

#include "model/error.hpp"
#include "os/files.hpp"
#include "text/strings.hpp"

namespace testbay {
namespace {

const LauncherKind* kind_for(std::optional<Mpi> mpi) {
  if (!mpi) return nullptr;
  return find_launcher_kind(mpi == Mpi::open_mpi ? "openmpi" : "mpich");
}

}  // namespace

Launcher::Launcher(LaunchOptions options, const LaunchedSuite& suite)
    : options_(std::move(options)), programs_mpi_(mpi_linked_into(suite.program)) {
  const std::string first = options_.command.empty() ? "" : options_.command[0];
  if (!first.empty()) options_.command.erase(options_.command.begin());
  name_ = fs::path(first).filename();
  kind_ = find_launcher_kind(name_);
  if (first.empty()) {
    find_mpi(programs_mpi_, suite.environment);
  } else if (first == name_ && mpi()) {
    find_mpi(mpi(), suite.environment);
  } else if (first == "torchrun") {
    program_ = {suite.python, "-m", "torch.distributed.run"};  // the one on PATH may be another Python's
  } else {
    program_ = {locate_program(first, suite.base, suite.environment)};
    if (!is_executable(program_[0])) {
      const auto advice = suggest(first, {"openmpi", "mpich", "srun", "torchrun"});
      throw SetupError("cannot find the launcher " + first +
                       (advice.ends_with('?') ? advice : "; install it, or name another with --launcher"));
    }
    const bool is_mpi_launcher = name_.starts_with("mpirun") || name_.starts_with("mpiexec");
    if (is_mpi_launcher) kind_ = kind_for(mpi_of_launcher(program_[0], suite.environment));
  }
  if (programs_mpi_ && mpi() && programs_mpi_ != mpi())
    throw SetupError(describe_wrong_mpi(display_path(suite.program, suite.base), *programs_mpi_));
}

void Launcher::find_mpi(std::optional<Mpi> wanted, const Environment& environment) {
  for (const char* name : {"mpirun", "mpiexec", "mpirun.openmpi", "mpiexec.mpich", "mpiexec.hydra"}) {
    const auto program = find_program(name, environment);
    const auto found = program ? mpi_of_launcher(*program, environment) : std::nullopt;
    if (!program || !found || found != wanted.value_or(*found)) continue;
    kind_ = kind_for(found);
    program_ = {*program};
    name_ = name;
    return;
  }
  throw SetupError(
      fmt::format("ranks need a launcher, and no mpirun or mpiexec of {} is on PATH; install it, or name "
                  "another with --launcher",
                  wanted ? name_of(*wanted) : "Open MPI or MPICH"));
}

VisibleGpus Launcher::visible_gpus() const {
  return options_.visible_gpus.value_or(kind_ == nullptr ? VisibleGpus::own : kind_->visible_gpus);
}

std::vector<RankVariables> Launcher::variables() const {
  std::vector<RankVariables> all;
  for (const LauncherKind& kind : launcher_kinds()) {
    if (kind_ == nullptr || kind_ == &kind) all.push_back(kind.variables);
  }
  return all;
}

bool Launcher::sets(std::string_view variable) const {
  return variable == "MASTER_PORT" && kind_ != nullptr && kind_->name == "torchrun";
}

Command Launcher::wrap(Command command, const Ranks& ranks) const {
  Names argv = program_;
  if (kind_ != nullptr)
    argv = argv + kind_->arguments({options_.command, command.environment, ranks, programs_mpi_});
  for (const auto& word : options_.command)
    argv.push_back(replace_all(word, ranks_placeholder, std::to_string(ranks.count)));
  command.argv = argv + command.argv;
  // Inherited rank variables are removed. The runner may itself be a rank, as a Slurm job's script is, and
  // every process would then report the runner's rank.
  for (const LauncherKind& kind : launcher_kinds()) {
    command.environment.erase(kind.variables.rank);
    command.environment.erase(kind.variables.local_rank);
  }
  command.environment.erase(options_.local_rank_variable);
  return command;
}

std::string describe_wrong_mpi(const std::string& who, Mpi built_for) {
  return fmt::format(
      "{} is built for {}, and under this launcher each rank would be a world of its own; use --launcher {}",
      who, name_of(built_for), kind_for(built_for)->name);
}

}  // namespace testbay
