#include "os/keeper_process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <future>
#include <list>

#include "os/event_loop.hpp"
#include "os/files.hpp"
#include "os/keeper_protocol.hpp"
#include "os/process_tree.hpp"

namespace testbay {
namespace {

using keeper_protocol::cleanup_timeout;
using keeper_protocol::control_fd;
using keeper_protocol::Request;

bool receive(void* buffer, std::size_t size) {
  return ::recv(control_fd, buffer, size, MSG_WAITALL) == static_cast<ssize_t>(size);
}

std::optional<std::pair<Request, Command>> receive_request() {
  std::uint32_t size = 0;
  if (!receive(&size, sizeof size)) return std::nullopt;
  std::string bytes(size, '\0');
  if (!receive(bytes.data(), size)) return std::nullopt;
  return std::pair(static_cast<Request>(bytes.at(0)),
                   keeper_protocol::decode(std::string_view(bytes).substr(1)));
}

void report(ProcessEnd end) { ::send(control_fd, &end, sizeof end, MSG_NOSIGNAL); }

pid_t start(const Command& command) {
  // A group of its own, so that a test that signals its group does not hit the keeper.
  const bool in_folder = command.folder.empty() || ::chdir(command.folder.c_str()) == 0;
  const pid_t child = in_folder ? spawn(command, Detach::group) : -1;
  if (child < 0) report({ProcessEnd::How::not_started, in_folder ? errno : -errno});
  return child;
}

bool has_our_output(pid_t process) {
  std::error_code ignored;
  const auto ours = fs::read_symlink("/proc/self/fd/1", ignored);
  const auto theirs = "/proc/" + std::to_string(process) + "/fd/";
  return fs::read_symlink(theirs + "1", ignored) == ours || fs::read_symlink(theirs + "2", ignored) == ours;
}

// Has no time limit of its own: the runner enforces the test's. Activity on the socket ends the wait, since
// at this point it can only mean that the runner has gone.
void await_output_closed() {
  pollfd control{control_fd, POLLIN, 0};
  while (std::ranges::any_of(descendants(::getpid()), has_our_output) && ::poll(&control, 1, 20) <= 0) {
  }
}

void reap(pid_t child, Strays strays) {
  while (auto end = reap_children(child)) {
    if (strays == Strays::killed_after_output) await_output_closed();
    end->at = machine_time();
    if (strays != Strays::spared) kill_own_tree();
    report(*end);
  }
}

// The runner has gone, so the output is discarded and the keeper enforces the time limit itself.
void run_cleanup(const std::vector<Command>& cleanup) {
  const Fd nothing(::open("/dev/null", O_WRONLY | O_CLOEXEC));
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) ::dup2(nothing.get(), stream);
  for (const Command& command : cleanup) {
    const pid_t child = start(command);
    const double deadline = now() + cleanup_timeout;
    while (child > 0 && ::waitpid(child, nullptr, WNOHANG) == 0 && now() < deadline) ::usleep(10'000);
  }
}

// A future waits for its removal when it is destroyed.
using Removals = std::list<std::future<void>>;

void start_removing(const std::string& folder, Removals& removals) {
  removals.remove_if([](const auto& removal) {
    return removal.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  });
  removals.push_back(std::async(std::launch::async, [folder] { remove_folder(folder); }));
}

void serve(std::vector<Command>& cleanup, Removals& removals) {
  const Fd signals = catch_signals({SIGCHLD, SIGTERM, SIGINT, SIGHUP});
  std::array<pollfd, 2> sources = {{{control_fd, POLLIN, 0}, {signals.get(), POLLIN, 0}}};
  pid_t child = -1;
  Strays strays = Strays::killed;
  while (::poll(sources.data(), sources.size(), -1) >= 0 || errno == EINTR) {
    while (const auto signal = next_signal(signals.get())) {
      if (*signal != SIGCHLD) return;
      reap(child, strays);
    }
    if (sources[0].revents == 0) continue;
    auto received = receive_request();
    if (!received) return;
    auto& [request, command] = *received;
    if (request == Request::clear_cleanup) cleanup.clear();
    if (request == Request::add_cleanup) cleanup.push_back(command);
    if (request == Request::discard) start_removing(command.folder, removals);
    if (request != Request::run) continue;
    child = start(command);
    strays = command.strays;
  }
}

}  // namespace

int keeper_main(const std::filesystem::path& scratch) {
  // Not "testbay", so that `pkill -9 testbay` leaves the keepers to clean up.
  ::prctl(PR_SET_NAME, "keeper");
  ::fcntl(control_fd, F_SETFD, FD_CLOEXEC);
  become_subreaper();
  // Continue when the runner dies, since a stopped keeper would never notice that.
  ::prctl(PR_SET_PDEATHSIG, SIGCONT);
  std::vector<Command> cleanup;
  Removals removals;
  serve(cleanup, removals);
  run_cleanup(cleanup);
  kill_own_tree();
  report(keeper_protocol::tree_gone);
  removals.clear();
  remove_folder(scratch);
  // Skip the exit handlers: LeakSanitizer's hangs if the runner sends SIGCONT while it runs.
  ::_exit(0);
}

}  // namespace testbay
