// Standard output or error as a place for lines, with colour and a live area where it is a terminal.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "os/process.hpp"

namespace testbay {

enum class Style { plain, good, bad, doubtful, faint, strong };

class Console {
 public:
  // `color` is "auto", "always" or "never".
  Console(int fd, const std::string& color, const Environment& environment);

  // Whether lines can be drawn and taken back.
  bool is_live() const { return live_; }
  std::string paint(Style style, std::string_view text) const;

  // Breaks up whatever in the text a CI system would obey as a command.
  void line(std::string_view text);
  // For output that a program may read. It is changed only where the environment says that CI reads it too.
  void exact_line(std::string_view text);
  // One of our own commands to a CI system.
  void command(std::string_view text);
  void note(std::string_view text);
  // Writes as much of what has gathered as the reader takes without waiting, with these lines below it until
  // the next call. Returns false once the reader has gone.
  bool offer(const std::vector<std::string>& live_lines = {});
  // Waits for the reader to take it all, unless the reader is stuck and a signal asks this process to end.
  bool flush();

 private:
  void write_unsent();

  int fd_;
  bool live_;
  bool colored_;
  bool in_ci_;
  bool open_ = true;
  std::string pending_;
  std::string unsent_;  // drawn, and waiting for the reader
  std::size_t live_lines_ = 0;
};

}  // namespace testbay
