// One test that is a whole process, judged by its exit status and, as CTest can, by its output.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "frameworks/framework.hpp"

namespace testbay {

struct PassRules {
  std::optional<int> skip_status;
  bool will_fail = false;
  // In CMake's syntax. If there are pass patterns, one must match, and the exit status does not count.
  std::vector<std::string> pass_patterns;
  std::vector<std::string> fail_patterns;
  std::vector<std::string> skip_patterns;
  std::vector<std::string> required_files;
  bool may_leave_server = false;
  // Once one of these matches, the test has that many more seconds in place of its own limit.
  std::vector<std::string> timeout_patterns = {};
  double timeout_after_match = 0;
};

std::unique_ptr<Batch> new_command_run(Invocation invocation, const PassRules& rules);

}  // namespace testbay
