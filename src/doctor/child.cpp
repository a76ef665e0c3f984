#include "doctor/child.hpp"

#include <algorithm>
#include <csignal>

#include "text/printable.hpp"
#include "text/strings.hpp"
#include "text/units.hpp"

namespace testbay {

std::string ChildReply::failure() const {
  std::string how = end.describe();
  if (timed_out()) how += " after " + format_duration(limit);
  if (trim(output).empty()) return how;
  return how + ": " + fit(printable(trim(split(trim(output), '\n').back())), 300);
}

ChildReply run_child(const Command& command, double limit) {
  constexpr std::size_t longest = 65536;
  constexpr double time_to_die = 5;
  EventLoop loop;
  Keeper keeper(loop, [] {});
  std::string output;
  const auto wait = [&](double seconds) {
    std::optional<ProcessEnd> end;
    for (const double deadline = now() + seconds; !end && now() < deadline;) {
      loop.wait(0.1);
      end = keeper.poll();
      keeper.read_output([&](std::string_view bytes) {
        output += bytes;
        output.erase(0, output.size() - std::min(output.size(), longest));
      });
    }
    return end;
  };
  keeper.run(command);
  if (const auto end = wait(limit)) return {*end, output, limit};
  keeper.signal_tree(SIGKILL);
  if (!wait(time_to_die)) keeper.abandon();  // a process inside a stuck driver cannot be killed
  return {{ProcessEnd::How::timed_out}, output, limit};
}

std::string version_in(std::string_view text) {
  constexpr std::string_view digits = "0123456789";
  for (auto start = text.find_first_of(digits); start != std::string_view::npos;
       start = text.find_first_of(digits)) {
    text.remove_prefix(start);
    const auto run = text.substr(0, text.find_first_not_of("0123456789."));
    const auto number = run.substr(0, run.find_last_of(digits) + 1);
    if (contains(number, ".")) return std::string(number);
    text.remove_prefix(run.size());
  }
  return "";
}

}  // namespace testbay
