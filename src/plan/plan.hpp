// Everything that is settled before the first test process starts.
#pragma once

#include <deque>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "config/config.hpp"
#include "devices/inventory.hpp"
#include "frameworks/framework.hpp"
#include "model/result.hpp"
#include "tools/tool.hpp"

namespace testbay {

// In seconds, before the tool's factor.
struct Limits {
  double test = 0;
  double startup = 0;  // for a listing, and for whatever else a worker does outside its tests
  double grace = 0;    // from SIGTERM to SIGKILL; never scaled
  double factor = 1;
};

struct Lane {
  LaneKey key;
  Suite suite;
  Settings settings;                          // the suite's over the top level's
  std::shared_ptr<const Tool> tool;           // null for none
  std::shared_ptr<BatchFramework> framework;  // null for Python
  std::string python;
  Environment environment;
  Limits limits;
  std::vector<std::size_t> devices;   // those of the plan that it may use; empty to run on the CPU
  std::optional<std::size_t> anchor;  // with --each device, the one that every lease starts with
};

struct Plan {
  Options options;
  Config config;
  Inventory machine;
  std::deque<Lane> lanes;  // grows if a mark or an override asks for another tool
  Filter filter;
  unsigned cores = 1;
  bool list_only = false;
  std::vector<std::string> notes;

  const std::filesystem::path& base() const { return config.base; }
  const std::vector<Device>& devices() const { return machine.usable; }
  unsigned most_slots() const { return options.jobs.value_or(cores); }
};

Plan make_plan(const Options& options, const Environment& environment);

// Adds a lane that is like another but for its tool, which is "" for none.
void add_lane_under(Plan& plan, const Lane& like, const std::string& tool);

}  // namespace testbay
