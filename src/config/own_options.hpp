// [options]: a config's own flags, with their types and defaults.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "config/table.hpp"
#include "os/environment.hpp"

namespace testbay {

struct OwnOption {
  std::string name;
  OptionType type = OptionType::string;
  Names flags;
  std::string env;
  std::string default_text;  // as it is written
  Names choices;
  bool required = false;
  std::string help;
};

std::vector<OwnOption> read_own_options(const Table& top);

// Sets each option's variable from its flag in `given`, or else its environment variable, or else its
// default. With `check_required`, throws a UsageError if a required option has no value.
void bind_own_options(const Table& top, const std::map<std::string, std::string>& given,
                      const Environment& environment, bool check_required, Variables& variables);

}  // namespace testbay
