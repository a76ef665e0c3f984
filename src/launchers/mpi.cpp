#include "launchers/mpi.hpp"

#include <algorithm>

#include "model/error.hpp"
#include "os/files.hpp"
#include "os/query.hpp"
#include "text/strings.hpp"

namespace testbay {
namespace {

constexpr auto mpi_libraries = std::to_array<std::pair<std::string_view, Mpi>>(
    {{"libmpi.so.40", Mpi::open_mpi}, {"libmpi.so.12", Mpi::mpich}, {"libmpich.so.12", Mpi::mpich}});

// Empty too if it names both, as a program may that chooses at run time.
template <class Names>
std::optional<Mpi> only_mpi(const Names& names_library) {
  std::optional<Mpi> found;
  for (const auto& [library, mpi] : mpi_libraries) {
    if (found == mpi || !names_library(library)) continue;
    if (found) return std::nullopt;
    found = mpi;
  }
  return found;
}

}  // namespace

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
  if (contains(version, "Open MPI") || contains(version, "OpenRTE")) return Mpi::open_mpi;
  if (contains(version, "HYDRA") || contains(version, "Intel(R) MPI")) return Mpi::mpich;
  return std::nullopt;
}

}  // namespace testbay
