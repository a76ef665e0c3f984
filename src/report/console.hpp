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

  void line(std::string_view text);
  void note(std::string_view text);
  // Writes what has gathered, with these lines below it until the next flush.
  // Returns false once the reader has gone.
  bool flush(const std::vector<std::string>& live_lines = {});

 private:
  int fd_;
  bool live_;
  bool colored_;
  bool open_ = true;
  std::string pending_;
  std::size_t live_lines_ = 0;
};

}  // namespace testbay
