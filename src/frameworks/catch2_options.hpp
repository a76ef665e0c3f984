// Catch2's command line, split into what chooses tests and what each batch needs.
#pragma once

#include "text/strings.hpp"

namespace testbay {

struct Catch2Options {
  Names selection;  // for the listing only: in a batch, Catch2 would combine them with the batch's own specs
  Names others;
};

// Throws a UsageError for an option that would hide tests from the runner, or would have no effect.
Catch2Options parse_catch2_options(const Names& args);

}  // namespace testbay
