// Checks this machine. See docs/doctor.md.
#pragma once

#include <vector>

#include "config/options.hpp"
#include "doctor/check.hpp"
#include "os/environment.hpp"

namespace testbay {

// `show` gets each check as soon as it is made, since some take seconds.
std::vector<Check> run_checks(const Options& options, const Environment& environment, const CheckSink& show);

}  // namespace testbay
