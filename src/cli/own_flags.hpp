// A config's own flags. They are taken out before the built-in ones are parsed, and so they shadow those.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "config/options.hpp"
#include "model/error.hpp"

namespace testbay {

struct OwnFlags {
  std::vector<std::string> flags;
  std::string help;
  std::optional<UsageError> error;  // if the config cannot be read, which not every verb minds
};

// Moves them from `arguments` into `options.own`. `takes_value` is asked about built-in flags.
OwnFlags take_own_flags(std::vector<std::string>& arguments,
                        const std::function<bool(const std::string&)>& takes_value, Options& options);

}  // namespace testbay
