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

// Gives each option its value: from `given`, by name, or else its variable, or else its default.
// Without `insist`, a required option may have none.
void bind_own_options(const Table& top, const std::map<std::string, std::string>& given,
                      const Environment& environment, bool insist, Variables& variables);

}  // namespace testbay
