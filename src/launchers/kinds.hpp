// The launchers that testbay knows: how each is told its ranks, and how it tells each rank which it is.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "config/launch_options.hpp"
#include "launchers/mpi.hpp"
#include "model/job.hpp"
#include "text/strings.hpp"

namespace testbay {

// The names of variables. Any but the first can be empty.
struct RankVariables {
  std::string rank;
  std::string local_rank;
  std::string count;
};

struct LaunchRequest {
  const Names& given;  // the user's arguments, which replace our defaults
  const Environment& environment;
  Ranks ranks;
  std::optional<Mpi> mpi;  // the program's
};

struct LauncherKind {
  std::string_view name;
  std::optional<Mpi> mpi;  // the only one whose programs it can start
  RankVariables variables;
  VisibleGpus visible_gpus = VisibleGpus::own;
  Names (*arguments)(const LaunchRequest&) = nullptr;  // null if only its variables are known
};

std::span<const LauncherKind> launcher_kinds();
// Null if there is none.
const LauncherKind* find_launcher_kind(std::string_view name);

// Whether its arguments or the environment have the launcher start ranks on other machines.
bool starts_remote_ranks(const LaunchOptions& options, const Environment& environment);

}  // namespace testbay
