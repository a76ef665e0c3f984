// What every kind of run does alike: it has a folder and a journal, shows its progress, and ends in reports.
#pragma once

#include <functional>

#include "cli/outputs.hpp"
#include "run/dispatcher.hpp"

namespace testbay {

struct Conduct {
  const Options& options;
  const Config& config;
  event::RunStarted start;  // with only what the options and the config do not say
  std::function<event::RunEnded(const Record&, Observer&)> execute;
  std::function<SuiteReports(const Record&)> suite_reports;
};

// Returns the exit status.
int conduct(Conduct run);

}  // namespace testbay
