// testbay.toml, from its bytes to settings.
#include "config/config.hpp"
#include "model/error.hpp"
#include "os/files.hpp"
#include "target.hpp"
#include "text/strings.hpp"

namespace testbay::fuzz {
namespace {

// Empty if it is accepted.
std::optional<std::string> refusal_of(const std::string& text, const Options& options, bool to_run) {
  write_file(options.config, text);
  try {
    const Config config = load_config(options, {{"PATH", scratch()}, {"GIVEN", "1"}}, to_run);
    require(config.keep_runs > 0, "a run is kept");
    for (const SuiteConfig& suite : config.suites) {
      require(!suite.suite.name.empty(), "a suite has a name");
      require(suite.scope.settings.timeout.value_or(1) > 0, "a timeout is above zero");
    }
    return std::nullopt;
  } catch (const UsageError& error) {
    return error.what();
  }
}

void check_config(std::string_view input) {
  const bool to_run = take_choice(input, 2) == 0;
  const std::string text(input);
  // exists() would search whichever folders of this machine the fuzzer names.
  if (contains(lower(text), "exists(") || contains(lower(text), "exists ")) return;
  Options options;
  options.config = scratch() / "testbay.toml";
  const auto refusal = refusal_of(text, options, to_run);
  require(!refusal || contains(*refusal, "testbay.toml") || refusal->starts_with("GIVEN: ") ||
              refusal->starts_with("PATH: "),
          "a refusal names the file, or the variable that is wrong");
  if (refusal || contains(text, "\r") || text.starts_with("\xef\xbb\xbf")) return;
  require(!refusal_of("\xef\xbb\xbf" + replace_all(text, "\n", "\r\n"), options, to_run),
          "it is also accepted as Windows saves it");
}

const Target config_target("config", check_config);

}  // namespace
}  // namespace testbay::fuzz
