// Declares the flags of a config's [options] to CLI11, which then parses them with the built-in ones.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/options.hpp"
#include "model/error.hpp"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace testbay {

struct ConfigFlags {
  std::vector<std::string> names;
  std::optional<UsageError> error;  // why the config cannot be read; some verbs work without it
};

// `arguments` is the vector that CLI11 will parse: in reverse, so the verb's name is last. The config is the
// one that they name. Parsing them puts the flags' values in `options.own`. The verb must have no required
// positional argument, because CLI11 would not enter the subcommand that holds the flags before it has that.
ConfigFlags add_config_flags(CLI::App& verb, std::vector<std::string>& arguments, Options& options);

}  // namespace testbay
