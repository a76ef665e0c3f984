// Commands, and how processes start and end.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "os/environment.hpp"

namespace testbay {

// What becomes of the processes that a command leaves running.
enum class Strays : char {
  killed = 'k',
  killed_after_output = 'h',  // killed once none of them has the command's output open
  spared = 's',               // they live until the command's keeper ends
};

struct Command {
  std::vector<std::string> argv;  // argv[0] is a path: PATH is not searched
  Environment environment;
  std::string folder;            // empty for the current one
  std::string output_file = {};  // for its standard output, if that is not to go with its standard error
  Strays strays = Strays::killed;
};

// A command, less the environment that it will be given.
struct Invocation {
  std::vector<std::string> argv;
  std::string folder;  // empty for the suite's
  std::vector<EnvChange> env;
  auto operator<=>(const Invocation&) const = default;

  Command in(Environment environment) const { return {argv, changed(std::move(environment), env), folder}; }
};

// A name with a slash is taken as a path; any other is searched for on PATH. The result is absolute.
std::optional<std::filesystem::path> find_program(const std::string& name, const Environment& environment);
// Resolves a program that a config names. It is relative to `base` if it has a slash or is not on PATH.
std::filesystem::path locate_program(const std::string& name, const std::filesystem::path& base,
                                     const Environment& environment);
const std::string& own_program();

struct ProcessEnd {
  enum class How { exited, signalled, not_started, lost, timed_out };
  How how = How::exited;
  int value = 0;  // the status, the signal, or errno (negated if the folder could not be entered)
  double at = 0;  // by `machine_time`; 0 if not known

  static ProcessEnd from_wait_status(int status);
  bool exited_with(int status) const { return how == How::exited && value == status; }
  // "exited with status 3", "was killed by SIGSEGV".
  std::string describe() const;
};

std::string signal_name(int signal);

enum class Detach { no, group, session };

// Starts a child with every signal at its default. `fds` maps ours (first) to the child's (second).
// Returns its pid, or -1 with errno set.
pid_t spawn(const Command& command, Detach detach, const std::vector<std::pair<int, int>>& fds = {});
// As `spawn`, in this process's group, with no input and with all its output added to a file. This process
// moves to the command's folder.
pid_t spawn_into_file(const Command& command, const std::filesystem::path& file);

}  // namespace testbay
