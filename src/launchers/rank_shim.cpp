#include "launchers/rank_shim.hpp"

#include <algorithm>
#include <csignal>
#include <list>

#include "launchers/launcher.hpp"
#include "launchers/rank_identity.hpp"
#include "model/error.hpp"
#include "os/event_loop.hpp"
#include "os/files.hpp"
#include "os/machine.hpp"
#include "os/process_tree.hpp"
#include "os/shim.hpp"
#include "os/sockets.hpp"
#include "text/lines.hpp"
#include "text/strings.hpp"

namespace testbay {
namespace {

constexpr double stop_poll_interval = 0.05;

// Copies the lines of the first connection to a file. Later ones, from death tests, are read and discarded.
class Relay {
 public:
  Relay(EventLoop& loop, fs::path file) : loop_(loop), file_(std::move(file)) {
    auto listener = listen_on_loopback();
    port_ = listener.port;
    listener_.emplace(loop, std::move(listener.fd), [this] { pump(); });
  }

  int port() const { return port_; }

  void pump() {
    while (Fd connection = accept_connection(listener_->fd()))
      connections_.emplace_back(loop_, std::move(connection), [this] { pump(); });
    std::string lines;
    for (Source& connection : connections_) {
      connection.read([&](std::string_view bytes) {
        if (&connection != &connections_.front()) return;
        lines_.feed(bytes, [&](std::string_view line) { lines.append(line) += '\n'; });
      });
    }
    if (!lines.empty()) append_to_file(file_, "at=" + std::to_string(time_of_day()) + '\n' + lines);
  }

 private:
  EventLoop& loop_;
  fs::path file_;
  int port_ = 0;
  std::optional<Source> listener_;
  std::list<Source> connections_;
  LineSplitter lines_{1U << 20U};
};

// Owns one rank's processes, from their start until the last is killed.
class RankShim {
 public:
  RankShim(fs::path folder, RankOrders orders)
      : folder_(std::move(folder)),
        orders_(std::move(orders)),
        signals_(loop_, catch_signals({SIGCHLD, SIGTERM, SIGINT, SIGHUP}), [this] { read_signals(); }) {}

  // When one rank fails, the launcher kills the others at once. So that rank's shim delays its exit until the
  // runner ends the grace period, which lets the others write their results.
  void run() {
    try {
      const RankEnded ended = watch(start());
      append_to_file(rank_folder_ / rank_file::events, encode_rank_event(ended));
      if (ended.program && ended.program->exited_with(0)) return;
    } catch (const SetupError& error) {
      kill_own_tree();
      if (is_told_to_stop()) return;
      append_to_file(folder_ / rank_file::refusals, replace_all(error.what(), "\n", " ") + '\n');
    }
    while (!is_told_to_stop()) loop_.wait(stop_poll_interval);
  }

 private:
  void read_signals() {
    while (const auto signal = next_signal(signals_.fd()))
      is_signalled_ = is_signalled_ || *signal != SIGCHLD;
  }

  bool is_told_to_stop() const { return is_signalled_ || !open_to_read(folder_ / rank_file::orders); }

  // Returns the child, or -1 with errno set.
  pid_t start() {
    const Environment inherited = inherited_environment();
    const RankIdentity identity = identify_rank(orders_, inherited);
    rank_folder_ = folder_ / std::to_string(identity.rank);
    Command command = orders_.commands.at(identity.rank).in(inherited);
    const RankGpus gpus = gpus_of_rank(orders_, identity, command.environment);
    command.environment = changed(std::move(command.environment), gpus.env);
    command.environment["TESTBAY_RANK"] = std::to_string(identity.rank);
    for (auto& argument : command.argv) {
      if (!argument.ends_with(relay_placeholder)) continue;
      const int port = relay_.emplace(loop_, rank_folder_ / rank_file::progress).port();
      argument = replace_all(argument, relay_placeholder, std::to_string(port));
    }
    append_to_file(rank_folder_ / rank_file::events, encode_rank_event(RankBegan{host_name(), gpus.ids}));
    // Output goes straight to a file, because a launcher may kill the shim just after a rank prints why it
    // aborts.
    return spawn_into_file(command, rank_folder_ / rank_file::output);
  }

  RankEnded watch(pid_t child) {
    if (child < 0) {
      const ProcessEnd end{ProcessEnd::How::not_started, errno};
      return {end, end, false, time_of_day()};
    }
    std::optional<double> stopped_at;
    std::optional<ProcessEnd> end;
    for (double next_mpi_check = 0; !end; end = reap_children(child)) {
      loop_.wait(std::min(stop_poll_interval, now() - started_));
      if (!stopped_at && is_told_to_stop()) {
        stopped_at = now();
        signal_own_tree(SIGTERM);
      }
      // Kill after half the grace period, so that the runner sees the end before it kills the launcher.
      if (stopped_at && now() > *stopped_at + orders_.grace / 2) signal_own_tree(SIGKILL);
      if (now() < next_mpi_check || stopped_at) continue;
      check_mpi();
      next_mpi_check = now() + (now() - started_) / 4;
    }
    read_signals();
    RankEnded ended{end, *end, stopped_at || is_signalled_, time_of_day()};
    if (orders_.under_parent_tool)
      ended.program = take_shim_status(rank_folder_ / rank_file::status, &ended.at);
    kill_own_tree();
    if (relay_) relay_->pump();
    // Give the other shims time to notice the stop, because the launcher may kill them once this one exits.
    while (stopped_at && now() < *stopped_at + 3 * stop_poll_interval) loop_.wait(stop_poll_interval);
    return ended;
  }

  // Checks the MPI that is actually loaded, because a script's or an interpreter's file does not name it.
  void check_mpi() {
    if (!orders_.mpi) return;
    for (const pid_t process : own_descendants()) {
      const auto loaded = mpi_loaded_by(process);
      if (!loaded) continue;
      if (loaded != std::exchange(orders_.mpi, std::nullopt))
        throw SetupError(describe_wrong_mpi("the program", *loaded));
      return;
    }
  }

  fs::path folder_;
  fs::path rank_folder_;
  RankOrders orders_;
  EventLoop loop_;
  Source signals_;
  std::optional<Relay> relay_;
  bool is_signalled_ = false;
  double started_ = now();
};

}  // namespace

int rank_shim_main(const fs::path& folder) {
  const auto orders = read_file(folder / rank_file::orders);
  if (std::error_code ignored; !orders && fs::exists(folder, ignored)) return 0;  // it is stopped already
  if (!orders) {
    throw SetupError(folder.string() + " is not there on " + host_name() +
                     "; ranks on other machines need the project's folder on a shared file system");
  }
  become_subreaper();
  RankShim(folder, decode_orders(*orders)).run();
  return 0;
}

}  // namespace testbay
