#include "launchers/kinds.hpp"

#include <algorithm>

#include "os/machine.hpp"
#include "os/sockets.hpp"
#include "text/strings.hpp"

namespace testbay {
namespace {

using Words = std::vector<std::string>;

// A flag that ends in '*' stands for all that start like it.
bool has_any(const Words& words, std::string_view flags) {
  return std::ranges::any_of(split(flags, ' '), [&](std::string_view flag) {
    return std::ranges::any_of(words,
                               [&](const auto& word) { return glob_match(flag, cut(word, "=").first); });
  });
}

class Defaults {
 public:
  explicit Defaults(const LaunchRequest& request) : given_(request.given) {}

  void unless(std::string_view flags, const Words& words) {
    if (!has_any(given_, flags)) words_.insert(words_.end(), words.begin(), words.end());
  }
  Words take() { return std::move(words_); }

 private:
  const Words& given_;
  Words words_;
};

Words open_mpi_arguments(const LaunchRequest& request) {
  Defaults add(request);
  add.unless("-n -np --n --np -c", {"-n", std::to_string(request.ranks.count)});
  add.unless("*-map-by *oversubscribe", {"--oversubscribe"});
  // Each of several launches would bind its ranks to the same first cores.
  add.unless("*-bind-to *-map-by *-rankfile -rf *-cpu-*", {"--bind-to", "none"});
  if (runs_as_root()) add.unless("*-allow-run-as-root", {"--allow-run-as-root"});
  return add.take();
}

Words mpich_arguments(const LaunchRequest& request) {
  Defaults add(request);
  add.unless("-n -np", {"-n", std::to_string(request.ranks.count)});
  return add.take();
}

Words srun_arguments(const LaunchRequest& request) {
  const Ranks& ranks = request.ranks;
  Defaults add(request);
  add.unless("-n* --ntasks", {"--ntasks=" + std::to_string(ranks.count)});
  if (request.mpi && !request.environment.contains("SLURM_MPI_TYPE"))
    add.unless("--mpi", {request.mpi == Mpi::open_mpi ? "--mpi=pmix" : "--mpi=pmi2"});
  // Unbound, since ranks that Slurm hides from each other cannot reach each other's memory.
  const auto count = std::to_string(ranks.gpus);
  if (ranks.need_gpus) {
    add.unless("--gpu* --gres --tres-per-task -G*",
               {(ranks.share_gpus ? "--gpus-per-node=" : "--gpus-per-task=") + count, "--gpu-bind=none"});
  }
  return add.take();
}

// With underscores, which every version of torch takes.
Words torchrun_arguments(const LaunchRequest& request) {
  Defaults add(request);
  add.unless("--nproc?per?node", {"--nproc_per_node=" + std::to_string(request.ranks.count)});
  add.unless("--master?port --standalone --rdzv*", {"--master_port=" + std::to_string(free_port())});
  add.unless("--monitor?interval", {"--monitor_interval=0.1"});
  add.unless("--no?python", {"--no_python"});
  return add.take();
}

}  // namespace

// srun comes after the others, since they can be started through it and inherit its variables.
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
