// Cuts a stream of bytes into lines, in bounded memory.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace testbay {

class LineSplitter {
 public:
  // What a line has beyond `longest` bytes is dropped.
  explicit LineSplitter(std::size_t longest) : longest_(longest) {}

  // Calls `on_line` with each line that the bytes complete, less its newline.
  template <class Callback>
  void feed(std::string_view bytes, const Callback& on_line) {
    for (auto end = bytes.find('\n'); end != std::string_view::npos; end = bytes.find('\n')) {
      keep(bytes.substr(0, end));
      on_line(std::string_view(partial_));
      partial_.clear();
      bytes.remove_prefix(end + 1);
    }
    keep(bytes);
  }

  std::string_view partial() const { return partial_; }

 private:
  void keep(std::string_view bytes) { partial_ += bytes.substr(0, longest_ - partial_.size()); }

  std::size_t longest_;
  std::string partial_;
};

}  // namespace testbay
