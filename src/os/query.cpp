#include "os/query.hpp"

#include "model/error.hpp"
#include "os/background.hpp"
#include "os/files.hpp"
#include "os/keeper.hpp"
#include "text/printable.hpp"
#include "text/units.hpp"

namespace testbay {

std::string query(Command command, const std::string& what, double timeout) {
  constexpr std::size_t longest = 1U << 20U;
  EventLoop loop;
  Keeper keeper(loop, [] {});
  command.output_file = keeper.scratch() / "output";
  keeper.run(command);
  std::string output;
  for (const double deadline = now() + timeout; now() < deadline;) {
    waiting([&] { loop.wait(0.1); });
    const auto end = keeper.poll();
    keeper.read_output([&](std::string_view bytes) { output += bytes.substr(0, longest - output.size()); });
    if (end && end->exited_with(0)) return read_tail(command.output_file, longest);
    if (end)
      throw SetupError(what + " " + end->describe() + "\n" +
                       abridge(printable(read_tail(command.output_file, longest) + output), 4000));
  }
  throw SetupError(what + " timed out after " + format_duration(timeout));
}

}  // namespace testbay
