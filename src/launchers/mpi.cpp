#include "launchers/mpi.hpp"

#include "model/error.hpp"
#include "os/files.hpp"
#include "os/query.hpp"
#include "text/strings.hpp"

namespace testbay {
namespace {

constexpr auto mpi_libraries = std::to_array<std::pair<std::string_view, Mpi>>(
    {{"libmpi.so.40", Mpi::open_mpi}, {"libmpi.so.12", Mpi::mpich}, {"libmpich.so.12", Mpi::mpich}});

// Open MPI's launcher has its runtime's name unless it is called as mpirun, and MPICH's is Hydra.
constexpr auto mpi_marks = std::to_array<MpiMark>({{"Open MPI", Mpi::open_mpi},
                                                   {"OpenRTE", Mpi::open_mpi},
                                                   {"HYDRA", Mpi::mpich},
                                                   {"for MPICH version", Mpi::mpich},
                                                   {"Intel(R) MPI", Mpi::mpich}});

// Also empty if both families are named, as in a program that chooses one at run time.
template <class Predicate>
std::optional<Mpi> only_mpi(const Predicate& names_library) {
  std::optional<Mpi> found;
  for (const auto& [library, mpi] : mpi_libraries) {
    if (found == mpi || !names_library(library)) continue;
    if (found) return std::nullopt;
    found = mpi;
  }
  return found;
}

}  // namespace

std::optional<MpiMark> find_mpi_mark(std::string_view output) {
  for (const MpiMark& mark : mpi_marks) {
    if (contains(output, mark.text)) return mark;
  }
  return std::nullopt;
}

std::optional<Mpi> mpi_linked_into(const fs::path& program) {
  if (!file_starts_with(program, "\177ELF")) return std::nullopt;
  return only_mpi([&](std::string_view library) { return file_contains(program, {library}); });
}

std::optional<Mpi> mpi_loaded_by(pid_t process) {
  const auto maps = read_file("/proc/" + std::to_string(process) + "/maps").value_or("");
  return only_mpi([&](std::string_view library) { return contains(maps, library); });
}

std::optional<Mpi> mpi_of_launcher(const fs::path& program, const Environment& environment) {
  std::string version;
  try {
    version = query({{program, "--version"}, environment, ""}, program, 20);
  } catch (const SetupError&) {
    return std::nullopt;
  }
  const auto mark = find_mpi_mark(version);
  return mark ? std::optional(mark->mpi) : std::nullopt;
}

}  // namespace testbay
