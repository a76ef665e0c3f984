// The suites of a run as stages: which were asked for, what each waits for, and what each is made of.
#pragma once

#include <string>
#include <vector>

#include "config/config.hpp"

namespace testbay {

struct Stage {
  SuiteConfig config;
  std::vector<std::size_t> needs;
  std::vector<std::size_t> after;  // those that it needs too
  std::string left_out;            // the reason, if it is not to run
  bool is_configured = true;
  Names tools = {""};        // with "" for none
  std::vector<Suite> parts;  // one for each binary or framework; empty if they cannot be found yet
  bool has_lanes = false;    // among the plan's first

  const std::string& name() const { return config.suite.name; }
};

constexpr std::string_view not_asked_for = "it was not asked for";

// The first stage is the run as a whole: it has no tests, and its set-up and clean-up go around the others.
constexpr std::size_t whole_run = 0;

// With no path, the config's suites, or else what the current folder holds. A path inside one of the config's
// suites runs with that suite's settings. Each stage comes after those that it waits for.
std::vector<Stage> select_stages(const Options& options, const Config& config);

// Looks at the files. Throws an Error if they are not there.
std::vector<Suite> find_parts(const Stage& stage, const std::filesystem::path& base);

}  // namespace testbay
