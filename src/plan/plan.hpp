// What is to run, and where.
#pragma once

#include <deque>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "config/config.hpp"
#include "devices/inventory.hpp"
#include "frameworks/framework.hpp"
#include "launchers/launcher.hpp"
#include "model/result.hpp"
#include "plan/stages.hpp"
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
  std::size_t stage = 0;
  bool advisory = false;
  bool is_idle = false;  // it is there only to have results
  Suite suite;
  Settings settings;                // the suite's over the top level's
  std::optional<unsigned> workers;  // for all the lanes of its stage together
  std::vector<const Suppression*> suppressions;
  std::shared_ptr<const Tool> tool;           // null for none
  std::shared_ptr<BatchFramework> framework;  // null for Python
  std::string python;
  LaunchOptions launch;
  bool has_remote_ranks = false;             // if it has any
  std::shared_ptr<const Launcher> launcher;  // null until a test needs one
  Environment environment;
  Limits limits;
  std::vector<std::size_t> devices;   // those of the plan that it may use; empty to run on the CPU
  std::optional<std::size_t> anchor;  // with --each device, the one that every lease starts with
};

struct Plan {
  Options options;
  Config config;
  Environment environment;
  Inventory machine;
  std::vector<Stage> stages;
  std::deque<Lane> lanes;  // grows as stages begin, and if a mark or an override asks for another tool
  Filter filter;
  unsigned cores = 1;
  unsigned most_workers = 0;  // that any suite asks for
  unsigned most_slots = 1;
  bool list_only = false;
  std::vector<std::string> notes;

  const std::filesystem::path& base() const { return config.base; }
  const std::vector<Device>& devices() const { return machine.usable; }
};

// Makes the lanes of the stages that wait for nothing, so that their errors come before any test runs.
Plan make_plan(const Options& options, const Environment& environment);

bool holds_for_any(const Filter& condition, const std::vector<Subject>& subjects);

bool holds_for_all(const Filter& condition, const std::vector<Subject>& subjects);

// Throws a SetupError for a path that must exist, and notes one that should. Once for each stage.
void check_paths(Plan& plan, Stage& stage);

// For another stage or a set-up command, before which its files may not be there.
bool has_to_wait(const Plan& plan, const Stage& stage);

// Leaves the stage out if its `when` does not hold now.
void apply_condition(const Plan& plan, Stage& stage);

}  // namespace testbay
