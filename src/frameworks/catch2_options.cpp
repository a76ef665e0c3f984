#include "frameworks/catch2_options.hpp"

#include "frameworks/common.hpp"
#include "model/error.hpp"

namespace testbay {
namespace {

// Splits as Catch2 does: "-sb" is two options, and "=", ":" or a space separates an option from its value.
Names catch2_tokens(const Names& args) {
  Names tokens;
  for (const auto& arg : args) {
    const auto separator = arg.find_first_of(" :=");
    if (arg.starts_with('-') && separator != std::string::npos) {
      tokens.push_back(arg.substr(0, separator) + "=" + arg.substr(separator + 1));
    } else if (arg.size() > 2 && arg[0] == '-' && arg[1] != '-') {
      for (const char letter : arg.substr(1)) tokens.push_back({'-', letter});
    } else {
      tokens.push_back(arg);
    }
  }
  return tokens;
}

}  // namespace

Catch2Options parse_catch2_options(const Names& args) {
  const auto tokens = catch2_tokens(args);
  refuse_flags(tokens,
               {{"-r --reporter -o --out", "testbay reads the results this way; use --junit or --json"},
                {"-a --abort -x --abortx", "use --max-fail"},
                {"-e --nothrow", "it drops tests that it has listed"},
                {"-l --list-tests -t --list-tags", "use `testbay list`"},
                {"-h -? --help --libidentify --list-reporters --list-listeners", "it runs no test"},
                {"-v --verbosity", "it changes the listing"}});
  // Any other option, a program's own too, takes the next word as its value.
  constexpr std::string_view switches =
      "-s --success -b --break -i --invisibles -# --filenames-as-tags --skip-benchmarks "
      "--benchmark-no-analysis --allow-running-no-tests";
  Catch2Options options;
  bool has_several_specs = false;
  std::string unmatched_warning;
  for (auto token = tokens.begin(); token != tokens.end(); ++token) {
    if (!token->starts_with('-')) {
      options.selection.push_back(*token);
      has_several_specs = has_several_specs || contains(replace_all(*token, "\\,", ""), ",");
      continue;
    }
    auto [flag, value] = cut(*token, "=");
    Names& kept =
        is_one_of(flag, "-f --input-file --shard-count --shard-index") ? options.selection : options.others;
    kept.push_back(*token);
    if (flag == *token && !is_one_of(flag, switches) && token + 1 != tokens.end() &&
        !token[1].starts_with('-'))
      value = kept.emplace_back(*++token);
    // Only Catch2's console has colours, and they would garble the listing of version 2.
    if (flag == "--use-colour") kept.resize(kept.size() - (kept.back().starts_with('-') ? 1 : 2));
    has_several_specs = has_several_specs || is_one_of(flag, "-f --input-file");
    if (is_one_of(flag, "-w --warn") && is_one_of(value, "UnmatchedTestSpec NoTests"))
      unmatched_warning = value;
  }
  // With one spec, no match means that no test runs, which fails the run too.
  if (has_several_specs && !unmatched_warning.empty()) {
    throw UsageError("-w " + unmatched_warning +
                     " cannot go with several specs, since a listing does not say which of them matched; "
                     "name the tests as BINARY::NAME, and a wrong name is an error");
  }
  return options;
}

}  // namespace testbay
