// What a flag or a config says about how ranks are started.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "model/names.hpp"

namespace testbay {

// Whether a rank sees only its own GPUs, or those of its peers on the machine too.
enum class VisibleGpus { own, all };

template <>
inline constexpr auto names_of<VisibleGpus> = std::to_array<std::string_view>({"own", "all"});

struct LaunchOptions {
  std::vector<std::string> command;  // a name or a program, then its arguments; empty for the MPI that fits
  std::string local_rank_variable;
  std::optional<VisibleGpus> visible_gpus;
  std::optional<bool> remote;
};

// In a launcher's arguments, this stands for the number of ranks.
constexpr std::string_view ranks_placeholder = "{ranks}";

// Takes each option from `upper` if it is set there, and otherwise from `lower`.
LaunchOptions overlay(LaunchOptions lower, const LaunchOptions& upper);

// Each throws a UsageError for a wrong value.
std::vector<std::string> parse_launcher_line(const std::string& text);
VisibleGpus parse_visible_gpus(const std::string& text);

}  // namespace testbay
