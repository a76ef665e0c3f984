// The runner's side of a keeper.
#include "os/keeper.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdint>
#include <cstring>
#include <set>

#include "os/files.hpp"
#include "os/keeper_protocol.hpp"
#include "os/process_tree.hpp"

namespace testbay {
namespace {

// The live keepers, and any children that this process inherited from the one that became it.
// Every other child is an orphan of a keeper that was killed.
std::set<pid_t>& rightful_children() {
  static std::set<pid_t> children = [] {
    const auto inherited = descendants(::getpid());
    become_subreaper();
    return std::set<pid_t>(inherited.begin(), inherited.end());
  }();
  return children;
}

// If the keeper has died, `poll` says so.
void send(int control, keeper_protocol::Request request, const Command& command) {
  const auto bytes = static_cast<char>(request) + keeper_protocol::encode(command);
  const auto size = static_cast<std::uint32_t>(bytes.size());
  std::string message(sizeof size, '\0');
  std::memcpy(message.data(), &size, sizeof size);
  write_all(control, message + bytes);
}

}  // namespace

Keeper::Keeper(EventLoop& loop, const std::function<void()>& on_activity, const fs::path& scratch_parent) {
  auto& children = rightful_children();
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
  pid_ = spawn({{"/proc/self/exe", std::string(keeper_argument), scratch_}, inherited_environment(), ""},
               Detach::session,
               {{nothing.get(), STDIN_FILENO},
                {their_output.get(), STDOUT_FILENO},
                {their_output.get(), STDERR_FILENO},
                {their_control.get(), keeper_protocol::control_fd}});
  if (pid_ < 0) {
    const int cause = errno;
    remove_folder(scratch_);
    errno = cause;
    throw_errno("start a process");
  }
  children.insert(pid_);
}

Keeper::~Keeper() {
  control_.reset();
  if (pid_ < 0) return;
  int status = 0;
  ::waitpid(pid_, &status, 0);
  rightful_children().erase(pid_);
  if (status != 0) {
    kill_own_tree(rightful_children());
    remove_folder(scratch_);
  }
}

void Keeper::run(const Command& command) { send(control_->fd(), keeper_protocol::Request::run, command); }

void Keeper::bequeath(const std::vector<Command>& will) {
  send(control_->fd(), keeper_protocol::Request::revoke, {});
  for (const Command& command : will) send(control_->fd(), keeper_protocol::Request::bequeath, command);
}

std::optional<ProcessEnd> Keeper::poll() {
  std::optional<ProcessEnd> end;
  const bool alive = pid_ >= 0 && control_->read([&](std::string_view bytes) {
    if (bytes.size() == sizeof(ProcessEnd)) std::memcpy(&end.emplace(), bytes.data(), bytes.size());
  });
  if (!alive && !end) return ProcessEnd{ProcessEnd::How::lost, 0};
  return end;
}

void Keeper::signal_tree(int signal) const {
  if (pid_ >= 0) signal_all(descendants(pid_), signal);
}

void Keeper::signal_one(pid_t process, int signal) const {
  if (pid_ >= 0 && std::ranges::count(descendants(pid_), process) > 0) signal_all({process}, signal);
}

bool Keeper::signal_below(pid_t process, int signal, std::optional<pid_t> except) const {
  auto below = descendants(process);
  if (except) std::erase(below, *except);
  if (pid_ < 0 || below.empty() || std::ranges::count(descendants(pid_), process) == 0) return false;
  signal_all(below, signal);
  return true;
}

void Keeper::kill_below(pid_t process, std::optional<pid_t> except) const {
  // In rounds, since a process can fork between being seen and being killed. What outlasts them all is
  // ended with the keeper's tree.
  for (int round = 0; round < 50 && signal_below(process, SIGKILL, except); ++round) ::usleep(1000);
}

void Keeper::abandon() { pid_ = -1; }

}  // namespace testbay
