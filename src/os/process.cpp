#include "os/process.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>

#include "os/files.hpp"
#include "text/strings.hpp"

namespace testbay {
namespace {

std::vector<char*> pointers_to(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (auto& string : strings) pointers.push_back(string.data());
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

std::optional<fs::path> find_program(const std::string& name, const Environment& environment) {
  if (contains(name, "/")) return is_executable(name) ? std::optional(fs::absolute(name)) : std::nullopt;
  const auto path = lookup(environment, "PATH").value_or("/usr/local/bin:/usr/bin:/bin");
  for (const auto folder : split(path, ':')) {
    const auto candidate = fs::path(folder) / name;
    if (is_executable(candidate)) return fs::absolute(candidate);
  }
  return std::nullopt;
}

fs::path locate_program(const std::string& name, const fs::path& base, const Environment& environment) {
  if (contains(name, "/")) return (base / name).lexically_normal();
  return find_program(name, environment).value_or(base / name);
}

const std::string& own_program() {
  static const std::string path = fs::read_symlink("/proc/self/exe");
  return path;
}

ProcessEnd ProcessEnd::from_wait_status(int status) {
  if (WIFSIGNALED(status)) return {How::signalled, WTERMSIG(status)};
  return {How::exited, WEXITSTATUS(status)};
}

std::string ProcessEnd::describe() const {
  switch (how) {
    case How::exited: return "exited with status " + std::to_string(value);
    case How::signalled: return "was killed by " + signal_name(value);
    case How::not_started:
      if (value < 0)
        return std::string("could not be started in its working folder: ") + std::strerror(-value);
      return std::string("could not be started: ") + std::strerror(value);
    case How::timed_out: return "timed out";
    case How::lost: break;
  }
  return "was lost together with the process that watched it";
}

std::string signal_name(int signal) {
  static const std::map<int, std::string> names = {
      {SIGHUP, "SIGHUP"},   {SIGINT, "SIGINT"},   {SIGQUIT, "SIGQUIT"}, {SIGILL, "SIGILL"},
      {SIGTRAP, "SIGTRAP"}, {SIGABRT, "SIGABRT"}, {SIGBUS, "SIGBUS"},   {SIGFPE, "SIGFPE"},
      {SIGKILL, "SIGKILL"}, {SIGUSR1, "SIGUSR1"}, {SIGSEGV, "SIGSEGV"}, {SIGUSR2, "SIGUSR2"},
      {SIGPIPE, "SIGPIPE"}, {SIGALRM, "SIGALRM"}, {SIGTERM, "SIGTERM"}, {SIGXCPU, "SIGXCPU"},
      {SIGXFSZ, "SIGXFSZ"}, {SIGSYS, "SIGSYS"}};
  const auto found = names.find(signal);
  return found == names.end() ? "signal " + std::to_string(signal) : found->second;
}

pid_t spawn(const Command& command, Detach detach, const std::vector<std::pair<int, int>>& fds) {
  auto arguments = command.argv;
  std::vector<std::string> variables;
  variables.reserve(command.environment.size());
  for (const auto& [name, value] : command.environment)
    variables.emplace_back(name).append("=").append(value);

  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  for (const auto& [ours, theirs] : fds) ::posix_spawn_file_actions_adddup2(&actions, ours, theirs);

  if (!command.output_file.empty()) {
    ::posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, command.output_file.c_str(),
                                       O_WRONLY | O_CREAT | O_TRUNC, 0600);
  }

  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  ::posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  ::posix_spawnattr_setsigdefault(&attributes, &signals);
  int flags = POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF;
  if (detach == Detach::group) flags |= POSIX_SPAWN_SETPGROUP;
  if (detach == Detach::session) flags |= POSIX_SPAWN_SETSID;
  ::posix_spawnattr_setflags(&attributes, static_cast<short>(flags));

  pid_t pid = -1;
  const int error = ::posix_spawn(&pid, arguments.at(0).c_str(), &actions, &attributes,
                                  pointers_to(arguments).data(), pointers_to(variables).data());
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&actions);
  errno = error;
  return error == 0 ? pid : -1;
}

pid_t spawn_into_file(const Command& command, const fs::path& file) {
  const Fd input = open_to_read("/dev/null");
  const Fd output(::open(file.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  if (!output || (!command.folder.empty() && ::chdir(command.folder.c_str()) != 0)) return -1;
  return spawn(command, Detach::no,
               {{input.get(), STDIN_FILENO}, {output.get(), STDOUT_FILENO}, {output.get(), STDERR_FILENO}});
}

}  // namespace testbay
