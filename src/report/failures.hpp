// Selects what most reports show of a run: its failures, and its findings grouped by fault.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "store/record.hpp"

namespace testbay {

// Those that fail the run come first, then those that only warn. A test's results are together.
std::vector<JobId> failures_in(const Record& record);

// One fault, however many tests have met it.
struct SharedFinding {
  Finding finding;  // the instance with the longest host stack
  std::vector<JobId> jobs;
  bool blocks = false;
};

// Those that fail the run come first. A tool's own errors and expected findings are not among them.
std::vector<SharedFinding> shared_findings(const Record& record);

// The id, with the target and the tool if there are any: "a.py::test_b [sm_90, memcheck]".
std::string job_title(const Result& result);
// The finding, and the first `most_tests` of the tests that met it.
std::string describe_shared(const Record& record, const SharedFinding& shared, std::size_t most_tests);

// Whether the result is from the record's first run, and not from one that was merged into it.
bool is_of_first_run(const Record& record, const Result& result);
// `testbay show ID RUN`, quoted for a shell.
std::string show_command_for(const Record& record, const Result& result);

}  // namespace testbay
