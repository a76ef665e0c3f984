// The ways in which a job can end.
#pragma once

#include <array>

#include "model/names.hpp"

namespace testbay {

enum class Outcome {
  passed,
  failed,
  crashed,
  timeout,
  findings,
  error,
  skipped,
  xfailed,
  flaky,
  order_dependent,
  not_run,
};

template <>
inline constexpr auto names_of<Outcome> =
    std::to_array<std::string_view>({"passed", "failed", "crashed", "timeout", "findings", "error", "skipped",
                                     "xfailed", "flaky", "order-dependent", "not-run"});

constexpr bool fails_run(Outcome outcome) {
  return outcome != Outcome::passed && outcome != Outcome::skipped && outcome != Outcome::xfailed &&
         outcome != Outcome::not_run;
}

}  // namespace testbay
