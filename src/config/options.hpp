// What the command line asks for.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "config/settings.hpp"
#include "launchers/options.hpp"
#include "testbay/compare.hpp"

namespace testbay {

// Whether a suite runs once on any device, once per architecture, or once per device.
enum class Each { any, arch, device };

template <>
inline constexpr auto names_of<Each> = std::to_array<std::string_view>({"any", "arch", "device"});

struct ReportOptions {
  std::string json;
  std::string junit;
  std::string html;
  std::string sarif;
  bool verbose = false;
  bool quiet = false;
  std::string color = "auto";
};

struct Options {
  std::vector<std::string> command_line;
  std::vector<std::string> paths;
  std::vector<std::string> framework_args;
  std::string config;
  std::map<std::string, std::string> own;  // the config's own flags, by their option's name
  std::string framework;
  std::string python;
  std::string filter;
  std::string marks;  // pytest's -m
  std::optional<unsigned> jobs;
  Settings settings;
  std::vector<std::string> tool_args;
  bool keep_pools = false;
  std::string devices;
  std::string arch;
  std::optional<Each> each;
  LaunchOptions launch;
  bool no_fork = false;
  std::optional<double> timeout_factor;
  std::optional<double> startup_timeout;
  std::optional<double> grace;
  unsigned max_fail = 0;
  compare::Rule rule;
  ReportOptions reports;
};

}  // namespace testbay
