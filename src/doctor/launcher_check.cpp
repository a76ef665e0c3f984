// The launchers on PATH, with their kinds and versions. None is asked to launch anything.
#include "doctor/python_facts.hpp"
#include "doctor/steps.hpp"
#include "launchers/mpi.hpp"
#include "os/files.hpp"
#include "text/strings.hpp"

namespace testbay {
namespace {

struct MpiIdentity {
  std::string kind;  // empty if it is not known
  std::string version;

  std::string describe() const { return kind + " " + version; }
};

MpiIdentity identify_mpi(const std::string& output) {
  const auto mark = find_mpi_mark(output);
  if (!mark) return {};
  return {std::string(name_of(mark->mpi)), version_in(cut(output, mark->text).second)};
}

class LauncherChecker {
 public:
  explicit LauncherChecker(const DoctorContext& context)
      : context_(context), environment_(context.environment_of(context.plan.config.scope)) {}

  void check_all() {
    const auto mpirun = check_mpi("mpirun");
    const auto mpiexec = check_mpi("mpiexec");
    compare_with_mpicc(mpirun.kind.empty() ? "mpiexec" : "mpirun", mpirun.kind.empty() ? mpiexec : mpirun);
    check_slurm("srun");
    check_slurm("sbatch");
    check_torchrun();
    if (!absent_.empty()) context_.report({Health::note, "launchers", "not on PATH: " + join(absent_, ", ")});
  }

 private:
  std::optional<std::string> locate(const std::string& name) {
    const auto program = find_program(name, environment_);
    if (!program) absent_.push_back(name);
    return program;
  }

  ChildReply ask(const std::string& program, const std::string& flag) const {
    return run_child({{program, flag}, environment_, ""}, context_.time_limit());
  }

  void report_broken(const std::string& name, const std::string& program, const std::string& how) const {
    context_.report(
        {Health::problem, name, program + " " + how, "reinstall it, or put one that works first on PATH"});
  }

  MpiIdentity check_mpi(const std::string& name) {
    const auto program = locate(name);
    if (!program) return {};
    const auto reply = ask(*program, "--version");
    if (!reply.succeeded()) {
      report_broken(name, *program, "--version " + reply.failure());
      return {};
    }
    auto mpi = identify_mpi(reply.output);
    if (mpi.kind.empty()) {
      const std::string said(first_line(trim(reply.output)));
      context_.report({Health::note, name, *program + " is neither Open MPI nor MPICH: " + said});
    } else {
      context_.report({Health::ok, name, mpi.describe() + " (" + *program + ")"});
    }
    return mpi;
  }

  void compare_with_mpicc(const std::string& launcher, const MpiIdentity& launchers) const {
    const auto program = find_program("mpicc", environment_);
    if (!program || launchers.kind.empty()) return;
    // Both version flags are tried, because each MPI's mpicc passes the other's on to the compiler.
    auto mpi = identify_mpi(ask(*program, "--showme:version").output);
    if (mpi.kind.empty()) mpi = identify_mpi(ask(*program, "-v").output);
    if (mpi.kind.empty())
      return context_.report({Health::note, "mpicc", program->string() + " is neither Open MPI nor MPICH"});
    const auto found = mpi.describe() + " (" + program->string() + ")";
    if (mpi.describe() == launchers.describe()) return context_.report({Health::ok, "mpicc", found});
    const auto differs = found + ", but " + launcher + " is " + launchers.describe();
    const auto fix = "put the mpicc and the " + launcher + " of one MPI first on PATH";
    if (mpi.kind == launchers.kind) return context_.report({Health::note, "mpicc", differs, fix});
    context_.report({Health::problem, "mpicc",
                     differs + "\nwhat it builds would run as separate worlds of one rank, and could pass",
                     fix});
  }

  void check_slurm(const std::string& name) {
    const auto program = locate(name);
    if (!program) return;
    // Slurm gets a stub config, because without one it contacts a controller even for --version.
    const KeptFolder folder;
    Command command{{*program, "--version"}, environment_, ""};
    command.environment.erase("SLURM_CONF_SERVER");
    command.environment["SLURM_CONF"] = folder.path() / "slurm.conf";
    write_file(command.environment["SLURM_CONF"], "ClusterName=testbay\nSlurmctldHost=localhost\n");
    const auto reply = run_child(command, context_.time_limit());
    if (!reply.succeeded()) return report_broken(name, *program, "--version " + reply.failure());
    context_.report({Health::ok, name, "Slurm " + version_in(reply.output) + " (" + *program + ")"});
  }

  // The interpreter in its first line or, where that is a shell, the one beside it.
  std::optional<fs::path> interpreter_of(const fs::path& script) const {
    if (!file_starts_with(script, "#!")) return std::nullopt;
    const auto text = read_file(script).value_or("#!");
    for (const auto word : split(first_line(text).substr(2), ' ')) {
      if (!fs::path(word).filename().string().starts_with("python")) continue;
      return find_program(std::string(word), environment_).value_or(word);
    }
    return find_program(script.parent_path() / "python3", environment_);
  }

  // torchrun has no version flag, so the version of its interpreter's torch is reported.
  void check_torchrun() {
    const auto program = locate("torchrun");
    if (!program) return;
    const auto python = interpreter_of(*program);
    if (!python) return context_.report({Health::note, "torchrun", *program + " is of an unknown version"});
    const auto facts = Interpreter{*python, environment_, context_.time_limit()}.ask("torchrun");
    if (!facts.reply.succeeded()) {
      return report_broken("torchrun", *program,
                           "needs torch in " + python->string() + ", which " + facts.reply.failure());
    }
    context_.report({Health::ok, "torchrun", "torch " + facts["version"] + " (" + *program + ")"});
  }

  const DoctorContext& context_;
  Environment environment_;
  std::vector<std::string> absent_;
};

}  // namespace

void check_launchers(DoctorContext& context) { LauncherChecker(context).check_all(); }

}  // namespace testbay
