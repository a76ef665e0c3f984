// Short stand-ins for texts that are only ever compared. None is 0, which is left to mean "not known".
#pragma once

#include <algorithm>
#include <cctype>
#include <cstdint>
#include <string>

#include "model/result.hpp"
#include "text/strings.hpp"

namespace testbay {

inline std::uint32_t signature(std::string_view text) {
  return std::max(static_cast<std::uint32_t>(stable_hash(text)), 1U);
}

// The same for two attempts that fail alike: with one outcome, and messages whose first lines differ at most
// in hexadecimal digits, as addresses and random values do.
inline std::uint32_t failure_signature(const Attempt& attempt) {
  std::string line(first_line(attempt.message));
  std::erase_if(line, [](unsigned char c) { return std::isxdigit(c) != 0; });
  return signature(line.append(name_of(attempt.outcome)));
}

}  // namespace testbay
