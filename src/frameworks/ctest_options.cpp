#include "frameworks/ctest_options.hpp"

#include <algorithm>
#include <array>

#include "frameworks/common.hpp"
#include "model/error.hpp"

namespace testbay {
namespace {

std::string_view advice_on_ctest_flag(std::string_view flag) {
  constexpr auto advice = std::to_array<std::pair<std::string_view, std::string_view>>(
      {{"--output-junit", "use --junit"},
       {"--stop-on-failure", "use --max-fail 1"},
       {"--repeat --repeat-until-fail", "use --repeat or --retries before the --"},
       {"--rerun-failed -F", "use `testbay rerun`"},
       {"-N --show-only --print-labels", "use `testbay list`"},
       {"-V --verbose -VV --extra-verbose -Q --quiet", "use -v or -q before the --; each test has a log"},
       {"--test-dir --preset", "name the build folder before the --"},
       {"--resource-spec-file", "each test's GPUs are those of its lease; choose them with --devices"},
       {"--no-tests", "a run in which no test ran has status 5"},
       {"-T --test-action", "use --tools"}});
  const auto* found =
      std::ranges::find_if(advice, [&](const auto& entry) { return is_one_of(flag, entry.first); });
  if (found != advice.end()) return found->second;
  if (flag.starts_with("--gtest_"))
    return "CTest gives its entries no arguments; choose entries with -R, or name the GoogleTest binary";
  return "CTest only lists them, so it takes -C, -R, -E, -L and the other options that choose tests";
}

}  // namespace

CtestOptions parse_ctest_options(const Names& args) {
  constexpr std::string_view choosing =
      "-C --build-config -R --tests-regex -E --exclude-regex -L --label-regex -LE --label-exclude "
      "-FA --fixture-exclude-any -FS --fixture-exclude-setup -FC --fixture-exclude-cleanup "
      "-I --tests-information --tests-from-file --exclude-from-file";
  constexpr std::string_view usual =
      "--output-on-failure --progress --no-tests=error --no-label-summary --no-subproject-summary "
      "--no-compress-output --force-new-ctest-process";
  CtestOptions options;
  for (auto arg = args.begin(); arg != args.end(); ++arg) {
    if (is_one_of(*arg, usual)) continue;
    if (is_one_of(*arg, "-U --union")) {
      // CTest wants a value for it, though its manual shows none, and ignores what that is.
      options.selection.insert(options.selection.end(), {*arg, "ON"});
      if (arg + 1 != args.end() && !arg[1].starts_with('-')) options.selection.back() = *++arg;
      continue;
    }
    const std::string flag(cut(*arg, "=").first);
    if (!is_one_of(flag, choosing))
      throw UsageError(flag + " cannot be passed to the tests: " + std::string(advice_on_ctest_flag(flag)));
    if (flag == *arg && arg + 1 == args.end()) throw UsageError("CTest's " + flag + " needs a value");
    const std::string value = flag == *arg ? *++arg : arg->substr(flag.size() + 1);
    options.selection.insert(options.selection.end(), {flag, value});
    if (is_one_of(flag, "-C --build-config")) options.configuration = value;
  }
  return options;
}

}  // namespace testbay
