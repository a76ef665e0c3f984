#include "frameworks/common.hpp"

#include <algorithm>
#include <set>

#include "model/error.hpp"
#include "os/files.hpp"
#include "text/strings.hpp"

namespace testbay {

bool is_one_of(std::string_view word, std::string_view words) {
  return std::ranges::count(split(words, ' '), word) > 0;
}

void refuse_flags(const std::vector<std::string>& args,
                  std::initializer_list<std::pair<std::string_view, std::string_view>> flags) {
  for (const auto& arg : args) {
    const auto flag = cut(arg, "=").first;
    for (const auto& [refused, advice] : flags) {
      if (!is_one_of(flag, refused)) continue;
      throw UsageError(std::string(flag) + " cannot be passed to the tests: " + std::string(advice));
    }
  }
}

Names ignored_variables(const Environment& environment,
                        std::initializer_list<std::pair<std::string, std::string>> variables) {
  Names notes;
  for (const auto& [name, advice] : variables) {
    if (environment.contains(name)) notes.push_back(name + " is set, but ignored: " += advice);
  }
  return notes;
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
  constexpr std::size_t longest = 100'000;  // which leaves room for what a filter excludes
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
    if (contains_any(frame.function, of_test)) return false;
    // A program that a test has started has a `main` too.
    const bool in_other_program = frame.line == 0 && fs::path(frame.file).filename() != binary.filename();
    outside =
        outside || contains_any(frame.function, of_run) ||
        contains_any(frame.function, {"__run_exit_handlers", "_GLOBAL__sub_I", "__static_initialization"}) ||
        (frame.function == "main" && !in_other_program);
  }
  return outside;  // false for a stack that is stripped, or that is another thread's
}

}  // namespace testbay
