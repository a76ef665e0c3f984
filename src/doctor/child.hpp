// Runs a program that may fail or hang, and collects its output.
#pragma once

#include <string>
#include <string_view>

#include "os/keeper.hpp"
#include "os/process.hpp"

namespace testbay {

struct ChildReply {
  ProcessEnd end;
  std::string output;  // standard output and error together
  double limit = 0;

  bool succeeded() const { return end.exited_with(0); }
  bool timed_out() const { return end.how == ProcessEnd::How::timed_out; }
  // How it ended, and its last line.
  std::string failure() const;
};

// Returns soon after the limit, even if the program cannot be killed.
ChildReply run_child(const Command& command, double limit);

// A temporary folder for a child's files. A keeper removes it, even if the doctor is killed.
class KeptFolder {
 public:
  const std::filesystem::path& path() const { return keeper_.scratch(); }

 private:
  EventLoop loop_;
  Keeper keeper_{loop_, [] {}};
};

// The first number with a dot in it, as "4.1.4" in "mpirun (Open MPI) 4.1.4"; empty if there is none.
std::string version_in(std::string_view text);

}  // namespace testbay
