// Helpers that the adapters of several frameworks share.
#pragma once

#include <functional>
#include <initializer_list>

#include "frameworks/framework.hpp"

namespace testbay {

// `words` has spaces between them.
bool is_one_of(std::string_view word, std::string_view words);

// Throws a UsageError for an argument that would hide tests from the runner. Each entry has flags, with
// spaces between them, and advice.
void refuse_flags(const std::vector<std::string>& args,
                  std::initializer_list<std::pair<std::string_view, std::string_view>> flags);

// A note for each of these variables that is set, with what the user can do instead.
std::vector<std::string> ignored_variables(
    const Environment& environment, std::initializer_list<std::pair<std::string, std::string>> variables);

// Throws a UsageError unless each name that was asked for is there.
void check_names(const std::vector<std::string>& asked, const std::vector<std::string>& there);

// Throws a SetupError if it is too large to be a list of tests.
std::string read_listing_file(const std::filesystem::path& path);

// The most bytes that Linux allows in one argument.
constexpr std::size_t longest_argument = (128U << 10U) - 1;

// How many of the tests, from the front, can be named in one argument. At least one.
std::size_t count_within_one_argument(const std::vector<const Test*>& tests,
                                      const std::function<std::size_t(const Test&)>& length_of);

// Whether the host stack shows that no test was running. The lists have parts of the names of the
// framework's functions: those that run one test, and those that run them all.
bool stack_is_outside(const Finding& finding, const std::filesystem::path& binary,
                      std::initializer_list<std::string_view> of_test,
                      std::initializer_list<std::string_view> of_run);

}  // namespace testbay
