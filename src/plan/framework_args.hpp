// The arguments that a suite's framework gets, and those of pytest's and CTest's that testbay has to act on
// itself.
#pragma once

#include "plan/plan.hpp"

namespace testbay {

// The config's, for whichever of the subjects, and then those of the command line that are meant for it.
Names arguments_of(const Plan& plan, const Stage& stage, const Suite& part,
                   const std::vector<Subject>& subjects);

// Says which framework gets which argument of the command line. Empty unless the run has several.
std::string note_on_arguments(const Plan& plan);

// Each of these is about the whole suite, which no one worker sees.
struct SuiteWideArgs {
  std::optional<unsigned> workers;  // -n, or CTest's -j
  Settings settings;                // --timeout
  std::string junit;                // --junit-xml
};

// Takes them out of the framework's arguments. Throws a UsageError for a wrong value.
SuiteWideArgs take_suite_wide(const std::string& framework, Names& args);

}  // namespace testbay
