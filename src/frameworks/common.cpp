#include "frameworks/common.hpp"

#include <algorithm>
#include <set>

#include "model/error.hpp"
#include "os/files.hpp"
#include "text/strings.hpp"

namespace testbay {

void refuse_flags(const std::vector<std::string>& args,
                  std::initializer_list<std::pair<std::string_view, std::string_view>> flags) {
  for (const auto& arg : args) {
    for (const auto& [flag, advice] : flags) {
      if (cut(arg, "=").first != flag) continue;
      throw UsageError(std::string(flag) + " cannot be passed to the tests: " + std::string(advice));
    }
  }
}

void check_names(const std::vector<std::string>& asked, const std::vector<std::string>& there) {
  if (asked.empty()) return;
  const std::set<std::string_view> known(there.begin(), there.end());
  for (const auto& name : asked) {
    if (!known.contains(name))
      throw UsageError("there is no test named '" + name + "'" + suggest(name, there));
  }
}

std::string read_listing_file(const fs::path& path) {
  constexpr std::uintmax_t largest = 512U << 20U;
  std::error_code error;
  if (const auto size = fs::file_size(path, error); !error && size > largest)
    throw SetupError("its list of tests has more than 512 MiB");
  return read_file(path).value_or("");
}

std::size_t count_within_one_argument(const std::vector<const Test*>& tests,
                                      const std::function<std::size_t(const Test&)>& length_of) {
  constexpr std::size_t longest = 100'000;  // Linux allows 128 KiB
  std::size_t count = 1;
  for (std::size_t length = length_of(*tests.at(0)); count < tests.size(); ++count) {
    length += length_of(*tests[count]) + 1;
    if (length > longest) break;
  }
  return count;
}

bool stack_is_outside(const Finding& finding, const fs::path& binary,
                      std::initializer_list<std::string_view> of_test,
                      std::initializer_list<std::string_view> of_run) {
  bool outside = false;
  for (const Frame& frame : finding.host_stack) {
    const auto named = [&](std::string_view part) { return contains(frame.function, part); };
    if (std::ranges::any_of(of_test, named)) return false;
    // A program that a test has started has a `main` too.
    const bool in_other_program = frame.line == 0 && fs::path(frame.file).filename() != binary.filename();
    outside = outside || std::ranges::any_of(of_run, named) || named("__run_exit_handlers") ||
              named("_GLOBAL__sub_I") || named("__static_initialization") ||
              (frame.function == "main" && !in_other_program);
  }
  return outside;  // a stack that is stripped or another thread's shows neither
}

}  // namespace testbay
