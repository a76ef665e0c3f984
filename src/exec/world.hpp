// One launch of some ranks, as the runner follows it. What each rank has done is known from its shim, and
// never from the launcher's status.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "devices/inventory.hpp"
#include "exec/capture.hpp"
#include "launchers/launcher.hpp"
#include "launchers/rank_files.hpp"
#include "os/tail.hpp"
#include "text/lines.hpp"

namespace testbay {

// What is the same for every launch of a slot.
struct WorldSetup {
  const Launcher& launcher;
  Ranks ranks;
  const std::vector<Device>& lease;
  const Inventory& machine;
  const Environment& inherited;
  const Environment& environment;  // the slot's
  double grace = 0;
  bool under_parent_tool = false;
};

class World {
 public:
  struct Rank {
    std::optional<RankBegan> began;
    std::optional<RankEnded> ended;
    Capture log;  // of what it prints outside its tests

    bool ended_by_itself() const { return ended && !ended->was_stopped; }
  };

  // Its files are in `folder` for as long as it lives. `log` is the worker's, after which the ranks' are
  // named.
  World(const WorldSetup& setup, std::filesystem::path folder, const Capture& log);
  World(const World&) = delete;
  World& operator=(const World&) = delete;
  ~World();

  unsigned size() const { return setup_.ranks.count; }
  std::filesystem::path scratch_of(unsigned rank) const { return folder_ / std::to_string(rank); }
  // Takes a command for each rank, and returns the launcher's.
  Command launch(const std::vector<Command>& commands);

  // Reads what the shims have recorded, and stops the ranks if that is due.
  void follow();
  void read_output(unsigned rank, const ByteSink& sink);
  Rank& rank(unsigned number) { return ranks_[number]; }
  const std::vector<Rank>& ranks() const { return ranks_; }

  void stop();
  // Gives the ranks their grace first, since they may be about to end, or to fail too.
  void stop_soon();
  bool is_stopped() const { return stopped_at_.has_value(); }
  // The launcher has outlasted its ranks' time to stop.
  bool is_overdue() const;

  // Why this was not the launch that was asked for; empty if it was.
  const std::string& refusal() const { return refusal_; }
  // What has gone wrong, for when no test can be blamed: which rank ended first and how, or else the
  // launcher.
  std::string describe_end(const std::string& how_launcher_ended) const;
  // The last of what the rank printed that ended first, or else the first rank.
  std::string last_output() const;
  // The status of the first rank that exited by itself with another than 0.
  std::optional<ProcessEnd> first_bad_end() const;
  std::vector<unsigned> ranks_where(const std::function<bool(const Rank&)>& holds) const;
  const std::string& launcher_name() const { return setup_.launcher.name(); }

 private:
  struct Files {
    Tail events;
    Tail output;
    LineSplitter lines{1U << 20U};
  };

  void take(unsigned number, RankEvent event);
  void check_gpus_apart(unsigned number);
  std::optional<unsigned> first_to_end(bool badly) const;

  WorldSetup setup_;
  std::filesystem::path folder_;
  std::vector<Rank> ranks_;
  std::vector<Files> files_;
  Tail refusals_;
  std::string refusal_;
  std::optional<double> stop_at_;
  std::optional<double> stopped_at_;
};

}  // namespace testbay
