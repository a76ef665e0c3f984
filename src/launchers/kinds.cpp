#include "launchers/kinds.hpp"

#include <algorithm>

#include "os/machine.hpp"
#include "os/sockets.hpp"
#include "text/strings.hpp"

namespace testbay {
namespace {

// `flags` has patterns, with spaces between them.
bool has_any(const Names& words, std::string_view flags) {
  return std::ranges::any_of(split(flags, ' '), [&](std::string_view flag) {
    return std::ranges::any_of(words,
                               [&](const auto& word) { return glob_match(flag, cut(word, "=").first); });
  });
}

// Returns `arguments`, or nothing if the user has given one of `flags`.
Names unless_given(const LaunchRequest& request, std::string_view flags, const Names& arguments) {
  return has_any(request.given, flags) ? Names{} : arguments;
}

// Ranks are not bound to cores, because concurrent launches would all bind theirs to the same first ones.
Names open_mpi_arguments(const LaunchRequest& request) {
  return unless_given(request, "-n -np --n --np -c", {"-n", std::to_string(request.ranks.count)}) +
         unless_given(request, "*-map-by *oversubscribe", {"--oversubscribe"}) +
         unless_given(request, "*-bind-to *-map-by *-rankfile -rf *-cpu-*", {"--bind-to", "none"}) +
         (runs_as_root() ? unless_given(request, "*-allow-run-as-root", {"--allow-run-as-root"}) : Names{});
}

Names mpich_arguments(const LaunchRequest& request) {
  return unless_given(request, "-n -np", {"-n", std::to_string(request.ranks.count)});
}

// Ranks are not bound to GPUs, because Slurm would then keep them from reaching each other's memory.
Names srun_arguments(const LaunchRequest& request) {
  const Ranks& ranks = request.ranks;
  Names args = unless_given(request, "-n* --ntasks", {"--ntasks=" + std::to_string(ranks.count)});
  if (request.mpi && !request.environment.contains("SLURM_MPI_TYPE"))
    args =
        args + unless_given(request, "--mpi", {request.mpi == Mpi::open_mpi ? "--mpi=pmix" : "--mpi=pmi2"});
  if (!ranks.need_gpus) return args;
  const auto gpus = (ranks.share_gpus ? "--gpus-per-node=" : "--gpus-per-task=") + std::to_string(ranks.gpus);
  return args + unless_given(request, "--gpu* --gres --tres-per-task -G*", {gpus, "--gpu-bind=none"});
}

// The flags are spelled with underscores, which every version of torch accepts.
Names torchrun_arguments(const LaunchRequest& request) {
  const auto count = std::to_string(request.ranks.count);
  const auto port = std::to_string(free_port());
  return unless_given(request, "--nproc?per?node", {"--nproc_per_node=" + count}) +
         unless_given(request, "--master?port --standalone --rdzv*", {"--master_port=" + port}) +
         unless_given(request, "--monitor?interval", {"--monitor_interval=0.1"}) +
         unless_given(request, "--no?python", {"--no_python"});
}

}  // namespace

// srun comes last, because the others can be started through it and then inherit its variables.
std::span<const LauncherKind> launcher_kinds() {
  static const auto kinds = std::to_array<LauncherKind>({
      {"torchrun", {}, {"RANK", "LOCAL_RANK", "WORLD_SIZE"}, VisibleGpus::all, torchrun_arguments},
      {"openmpi",
       Mpi::open_mpi,
       {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_SIZE"},
       VisibleGpus::own,
       open_mpi_arguments},
      {"mpich", Mpi::mpich, {"PMI_RANK", "MPI_LOCALRANKID", "PMI_SIZE"}, VisibleGpus::own, mpich_arguments},
      {"flux", {}, {"FLUX_TASK_RANK", "FLUX_TASK_LOCAL_ID", "FLUX_JOB_SIZE"}},
      {"pals", {}, {"PALS_RANKID", "PALS_LOCAL_RANKID", ""}},
      {"srun",
       {},
       {"SLURM_PROCID", "SLURM_LOCALID", "SLURM_STEP_NUM_TASKS"},
       VisibleGpus::own,
       srun_arguments},
  });
  return kinds;
}

const LauncherKind* find_launcher_kind(std::string_view name) {
  const auto found = std::ranges::find(launcher_kinds(), name, &LauncherKind::name);
  return found == launcher_kinds().end() || found->arguments == nullptr ? nullptr : &*found;
}

bool starts_remote_ranks(const LaunchOptions& options, const Environment& environment) {
  if (options.remote) return *options.remote;
  const auto name =
      options.command.empty() ? "mpi" : std::filesystem::path(options.command[0]).filename().string();
  if (name == "srun") return true;
  if (!name.starts_with("mpi") && name != "openmpi") return false;
  return has_any(options.command, "-H -f *-host *-hosts *-hostfile *-machinefile") ||
         to_number<unsigned>(lookup(environment, "SLURM_JOB_NUM_NODES").value_or("")) > 1U;
}

}  // namespace testbay
