// What passes between the runner and the shims of one launch. It is all in files, so that a rank can be on
// any machine that shares the folder. The runner creates every file, since NFS remembers a missing one.
//
//   orders       for all the ranks; they stop when it is removed
//   refusals     a line from each shim that would not start its rank
//   N/events     a line when rank N begins, and one when it has ended
//   N/output     what it prints
//   N/progress   its framework's own channel
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "launchers/kinds.hpp"
#include "model/mask_form.hpp"
#include "os/process.hpp"

namespace testbay {

namespace rank_file {
constexpr std::string_view orders = "orders";
constexpr std::string_view refusals = "refusals";
constexpr std::string_view events = "events";
constexpr std::string_view output = "output";
constexpr std::string_view progress = "progress";
constexpr std::string_view status = "status";  // of the shim under a tool
}  // namespace rank_file

// An argument that ends in this gets a loopback port in its place. The shim copies the lines that arrive
// there into the progress file, after one that says when: "at=SECONDS".
constexpr std::string_view relay_placeholder = "@TESTBAY_RELAY_PORT@";

// A local rank's part of the lease.
struct RankGpus {
  std::vector<std::string> ids;
  std::vector<EnvChange> env;
};

struct RankOrders {
  Ranks ranks;
  std::vector<RankVariables> variables;
  std::string local_rank_variable;
  std::optional<Mpi> mpi;
  VisibleGpus visible_gpus = VisibleGpus::own;
  std::string host;  // the runner's
  double grace = 0;
  bool under_parent_tool = false;
  std::vector<Invocation> commands;  // by rank
  std::vector<RankGpus> gpus;        // by local rank; empty without a lease
  MaskForm mask_form = MaskForm::automatic;
};

struct RankBegan {
  std::string host;
  std::vector<std::string> devices;
};

struct RankEnded {
  std::optional<ProcessEnd> program;  // empty if its tool ended first
  ProcessEnd outermost;
  bool was_stopped = false;  // by the runner or the launcher, so its status is no verdict
  double at = 0;             // the time of day
};

using RankEvent = std::variant<RankBegan, RankEnded>;

std::string encode_orders(const RankOrders& orders);
RankOrders decode_orders(std::string_view text);
std::string encode_rank_event(const RankEvent& event);
// Empty for a damaged line.
std::optional<RankEvent> decode_rank_event(std::string_view line);

// The position of a local rank's `index`th GPU among those `available`. It wraps round if GPUs are shared.
constexpr std::size_t place_of_gpu(const Ranks& ranks, unsigned local_rank, unsigned index,
                                   std::size_t available) {
  return (std::size_t{local_rank} * ranks.gpus + index) % available;
}

}  // namespace testbay
