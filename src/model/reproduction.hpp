// Part of a command that does what an attempt did, without testbay.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace testbay {

struct Reproduction {
  std::vector<std::string> argv;
  std::string folder;                                     // empty to stay
  std::map<std::string, std::optional<std::string>> env;  // no value to unset

  // The whole command, if this is what goes around `inner`.
  Reproduction around(const Reproduction& inner) const {
    Reproduction whole{argv, inner.folder.empty() ? folder : inner.folder, inner.env};
    whole.argv.insert(whole.argv.end(), inner.argv.begin(), inner.argv.end());
    whole.env.insert(env.begin(), env.end());
    return whole;
  }
};

}  // namespace testbay
