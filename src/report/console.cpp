#include "report/console.hpp"

#include <array>
#include <cerrno>

#include "os/fd.hpp"
#include "os/machine.hpp"
#include "text/printable.hpp"

namespace testbay {
namespace {

bool is_set(const Environment& environment, std::string_view name) {
  return !lookup(environment, name).value_or("").empty();
}

bool is_capable_terminal(int fd, const Environment& environment) {
  return terminal_size(fd) && lookup(environment, "TERM") != "dumb";
}

}  // namespace

Console::Console(int fd, const std::string& color, const Environment& environment)
    : fd_(fd),
      live_(is_capable_terminal(fd, environment) && !is_set(environment, "CI")),
      colored_(color == "always" || (color == "auto" && is_capable_terminal(fd, environment) &&
                                     !is_set(environment, "NO_COLOR"))) {}

std::string Console::paint(Style style, std::string_view text) const {
  if (!colored_ || style == Style::plain || text.empty()) return std::string(text);
  constexpr std::array codes = {"", "\x1b[1;32m", "\x1b[1;31m", "\x1b[1;33m", "\x1b[2m", "\x1b[1m"};
  return codes.at(static_cast<std::size_t>(style)) + std::string(text) + "\x1b[0m";
}

void Console::line(std::string_view text) { pending_.append(text) += '\n'; }

void Console::note(std::string_view text) { line(paint(Style::doubtful, "note:") + " " + printable(text)); }

bool Console::flush(const std::vector<std::string>& live_lines) {
  std::string bytes;
  if (live_lines_ > 0) bytes = "\x1b[" + std::to_string(live_lines_) + "A\r\x1b[J";
  bytes += std::exchange(pending_, {});
  live_lines_ = 0;
  if (const auto size = live_lines.empty() ? std::nullopt : terminal_size(fd_)) {
    // A line that wrapped or scrolled away could not be taken back.
    for (; live_lines_ < live_lines.size() && live_lines_ + 2 < size->rows; ++live_lines_) {
      bytes += fit(live_lines[live_lines_], size->columns - 1) + '\n';
    }
  }
  if (open_ && !write_all(fd_, bytes)) open_ = false;
  return open_;
}

}  // namespace testbay
