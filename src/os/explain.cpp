#include "os/explain.hpp"

#include <fmt/format.h>

#include <cstdio>
#include <optional>

#include "os/clock.hpp"
#include "text/printable.hpp"

namespace testbay {
namespace {

std::optional<double>& explaining_since() {
  static std::optional<double> since;
  return since;
}

}  // namespace

void start_explaining() { explaining_since() = explaining_since().value_or(now()); }

bool is_explaining() { return explaining_since().has_value(); }

void write_explanation(const std::string& text) {
  const auto line = fmt::format("testbay debug {:7.3f}  {}\n", now() - explaining_since().value_or(0),
                                printable_name(text));
  std::fputs(line.c_str(), stderr);
}

}  // namespace testbay
