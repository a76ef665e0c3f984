// Tells the two families of MPI apart. Under the other family's launcher, each process of a program believes
// that it is the only rank, so its tests would pass without communicating.
#pragma once

#include <sys/types.h>

#include <array>
#include <filesystem>
#include <optional>

#include "model/names.hpp"
#include "os/environment.hpp"

namespace testbay {

// MPICH stands for all that keep to its ABI: Intel MPI, MVAPICH and Cray's.
enum class Mpi { open_mpi, mpich };

template <>
inline constexpr auto names_of<Mpi> = std::to_array<std::string_view>({"Open MPI", "MPICH"});

// The words by which a launcher or a compiler wrapper names its MPI. Its version follows them.
struct MpiMark {
  std::string_view text;
  Mpi mpi;
};

// Each is empty if there is no sign of either.
std::optional<MpiMark> find_mpi_mark(std::string_view output);
std::optional<Mpi> mpi_linked_into(const std::filesystem::path& program);
std::optional<Mpi> mpi_loaded_by(pid_t process);
std::optional<Mpi> mpi_of_launcher(const std::filesystem::path& program, const Environment& environment);

}  // namespace testbay
