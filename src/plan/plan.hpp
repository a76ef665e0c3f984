// Everything that is settled before the first test process starts.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "config/filter.hpp"
#include "config/options.hpp"
#include "frameworks/framework.hpp"
#include "model/device.hpp"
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
  std::shared_ptr<const Tool> tool;           // null for none
  std::shared_ptr<BatchFramework> framework;  // null for Python
  std::string python;
  Environment environment;
  Limits limits;
  Isolation isolation = Isolation::reuse;
  std::vector<std::size_t> devices;  // those of the plan that it may use; empty to run on the CPU
};

struct Plan {
  std::filesystem::path base;
  std::vector<Device> devices;
  std::vector<Lane> lanes;
  Filter filter;
  unsigned most_slots = 1;
  unsigned most_slots_per_device = 1;
  bool eager = false;     // the number of slots was asked for, so they need not prove that they pay
  unsigned max_fail = 0;  // 0 for no limit
  bool templates = true;
  bool list_only = false;
  std::vector<std::string> notes;
};

Plan make_plan(const Options& options, const Environment& environment);

}  // namespace testbay
