#include "os/keeper.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdint>
#include <cstring>

#include "os/files.hpp"
#include "os/keeper_registry.hpp"
#include "os/process_tree.hpp"

namespace testbay {

using keeper_protocol::Request;

Keeper::Keeper(EventLoop& loop, const std::function<void()>& on_activity, const fs::path& scratch_parent) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) throw_errno("create a socket");
  control_.emplace(loop, Fd(ends[0]), on_activity);
  const Fd their_control(ends[1]);
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw_errno("create a pipe");
  output_.emplace(loop, Fd(ends[0]), on_activity);
  const Fd their_output(ends[1]);
  ::fcntl(control_->fd(), F_SETFL, O_NONBLOCK);
  ::fcntl(output_->fd(), F_SETFL, O_NONBLOCK);
  const Fd nothing = checked_fd(::open("/dev/null", O_RDONLY | O_CLOEXEC), "open /dev/null");

  scratch_ = make_temporary_folder(scratch_parent);
  // Its own session keeps the terminal's Ctrl-C away from the tests: the runner decides what they get.
  pid_ = KeeperRegistry::instance().add([&] {
    return spawn({{"/proc/self/exe", std::string(keeper_argument), scratch_}, inherited_environment(), ""},
                 Detach::session,
                 {{nothing.get(), STDIN_FILENO},
                  {their_output.get(), STDOUT_FILENO},
                  {their_output.get(), STDERR_FILENO},
                  {their_control.get(), keeper_protocol::control_fd}});
  });
  if (pid_ < 0) {
    const int cause = errno;
    remove_folder(scratch_);
    errno = cause;
    throw_errno("start a process");
  }
}

// Waits for the tree because the next slot may need what it holds, such as a server's port.
Keeper::~Keeper() {
  constexpr double longest_wait = 0.5;
  constexpr double time_to_clean_up = 60;
  if (pid_ < 0) return;
  ::shutdown(control_->fd(), SHUT_WR);
  continue_stopped({pid_});
  pollfd control{control_->fd(), POLLIN, 0};
  for (const double deadline = now() + longest_wait; is_connected_ && !tree_is_gone_ && now() < deadline;
       poll())
    ::poll(&control, 1, 50);
  KeeperRegistry::instance().dismiss(
      pid_, scratch_,
      time_to_clean_up + static_cast<double>(cleanup_count_) * keeper_protocol::cleanup_timeout,
      !is_connected_ && !tree_is_gone_);
}

// If the keeper has died, `poll` says so.
void Keeper::send(Request request, const Command& command) {
  const auto bytes = static_cast<char>(request) + keeper_protocol::encode(command);
  const auto size = static_cast<std::uint32_t>(bytes.size());
  std::string message(sizeof size, '\0');
  std::memcpy(message.data(), &size, sizeof size);
  control_->write(message + bytes);
  if (pid_ >= 0) continue_stopped({pid_});
}

void Keeper::bequeath(const std::vector<Command>& commands) {
  send(Request::clear_cleanup, {});
  for (const Command& command : commands) send(Request::add_cleanup, command);
  cleanup_count_ = commands.size();
}

void Keeper::discard(const fs::path& folder) {
  const auto aside = scratch_ / ("discarded-" + std::to_string(discards_++));
  std::error_code error;
  fs::rename(folder, aside, error);
  error ? remove_folder(folder) : send(Request::discard, {{}, {}, aside});
}

std::optional<ProcessEnd> Keeper::poll() {
  std::optional<ProcessEnd> end;
  is_connected_ = pid_ >= 0 && control_->read([&](std::string_view bytes) {
    for (ProcessEnd message; bytes.size() >= sizeof message; bytes.remove_prefix(sizeof message)) {
      std::memcpy(&message, bytes.data(), sizeof message);
      tree_is_gone_ = tree_is_gone_ || message.how == keeper_protocol::tree_gone.how;
      if (!end) end = message;
    }
  });
  if (!is_connected_ && !end) return ProcessEnd{ProcessEnd::How::lost, 0};
  return end;
}

// Stopped processes are continued, because they would neither act on a signal nor report a child's end.
void Keeper::signal_some(const std::vector<pid_t>& some, int signal, const std::vector<pid_t>& tree) const {
  signal_all(some, signal);
  continue_stopped(tree);
  continue_stopped({pid_});
}

void Keeper::signal_tree(int signal) const {
  if (pid_ < 0) return;
  const auto tree = descendants(pid_);
  signal_some(tree, signal, tree);
}

void Keeper::signal_one(pid_t process, int signal) const {
  if (pid_ < 0) return;
  const auto tree = descendants(pid_);
  signal_some(std::ranges::count(tree, process) > 0 ? std::vector{process} : std::vector<pid_t>{}, signal,
              tree);
}

bool Keeper::signal_below(pid_t process, int signal, std::optional<pid_t> except) const {
  if (pid_ < 0) return false;
  const auto tree = descendants(pid_);
  auto below = std::ranges::count(tree, process) > 0 ? descendants(process) : std::vector<pid_t>{};
  if (except) std::erase(below, *except);
  signal_some(below, signal, tree);
  return !below.empty();
}

void Keeper::kill_below(pid_t process, std::optional<pid_t> except) const {
  // In rounds, since a process can fork between being seen and being killed. Any process that survives every
  // round is killed when the keeper ends.
  for (int round = 0; round < 50 && signal_below(process, SIGKILL, except); ++round) ::usleep(1000);
}

}  // namespace testbay
