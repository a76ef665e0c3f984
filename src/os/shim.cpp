#include "os/shim.hpp"

#include <sys/wait.h>

#include <cerrno>

#include "os/event_loop.hpp"
#include "os/files.hpp"
#include "os/process_tree.hpp"
#include "text/strings.hpp"

namespace testbay {

Command with_shim(Command command, const fs::path& status_file) {
  command.argv.insert(command.argv.begin(), {own_program(), std::string(shim_argument), status_file});
  return command;
}

std::optional<ProcessEnd> take_shim_status(const fs::path& status_file, double* at) {
  const auto text = read_file(status_file).value_or("");
  std::error_code ignored;
  fs::remove(status_file, ignored);
  const auto fields = split(text, ' ');
  if (fields.size() != 3) return std::nullopt;
  const auto how = to_number<int>(fields[0]);
  const auto value = to_number<int>(fields[1]);
  if (!how || !value) return std::nullopt;
  if (at != nullptr) *at = to_number<double>(fields[2]).value_or(*at);
  return ProcessEnd{static_cast<ProcessEnd::How>(*how), *value};
}

int shim_main(const fs::path& status_file, const std::vector<std::string>& argv) {
  become_subreaper();
  const pid_t child = spawn({argv, inherited_environment(), ""}, Detach::group);
  ProcessEnd end{ProcessEnd::How::not_started, errno};
  if (child > 0) {
    int status = 0;
    while (::wait(&status) != child) {
    }
    end = ProcessEnd::from_wait_status(status);
  }
  const double at = time_of_day();
  kill_own_tree();
  write_file(status_file, std::to_string(static_cast<int>(end.how)) + " " + std::to_string(end.value) + " " +
                              std::to_string(at));
  return 0;
}

}  // namespace testbay
