// What the command line asks for.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/suite.hpp"

namespace testbay {

struct ReportOptions {
  std::string json;
  std::string junit;
  bool verbose = false;
  bool quiet = false;
  std::string color = "auto";
};

struct Options {
  std::vector<std::string> command_line;
  std::vector<std::string> paths;
  std::vector<std::string> framework_args;
  std::string framework;
  std::string python;
  std::string filter;
  std::optional<unsigned> jobs;
  std::vector<std::string> tools;
  std::vector<std::string> tool_args;
  bool keep_pools = false;
  std::string devices;
  std::optional<Isolation> isolation;
  bool no_fork = false;
  std::optional<double> timeout;
  std::optional<double> timeout_factor;
  std::optional<double> startup_timeout;
  std::optional<double> grace;
  unsigned max_fail = 0;
  ReportOptions reports;
};

}  // namespace testbay
