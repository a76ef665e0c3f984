// The rules by which launch records spare a test its run under a slow tool. docs/changed.md states them.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "model/launch_record.hpp"

namespace testbay {

// A test's own record, and that of the imports and wider fixtures just before and after it in its worker.
struct TestLaunches {
  LaunchRecord own;
  LaunchRecord outside;

  const std::string& doubt() const { return own.doubt.empty() ? outside.doubt : own.doubt; }
};

// Empty if the tool may find something. `only_own`: it would leave vendors' kernels alone.
std::string why_not_needed(ToolNeed need, const TestLaunches& test, bool only_own);

// Whether the tool has to see these launches of a kernel. The user's own always count, since a test may
// launch them otherwise than when it was recorded.
bool is_to_be_checked(const Launches& launches, ToolNeed need, bool only_own);

// Whether a waiting worker can run the lane's `tests`, or has to be replaced. Its tool was started with the
// `guessed` kernels left out, and the records now say to leave out the `wanted` ones. Both are sorted
// symbols. It must never skip a kernel that is to be checked, nor check a vendor's under `only_own`.
bool can_keep_tool(const std::vector<std::string>& guessed, const std::vector<std::string>& wanted,
                   bool only_own, std::size_t tests);

// The keys that must all be known as clean for the test to be unchanged; the first is that of its own
// launches. Each part of the work outside it has a key of its own, since which test that work comes next to
// is chance. `setup` is a digest of the suite, the tool and the architecture, and `identity` of the test's id
// and file.
std::vector<std::uint64_t> clean_keys(std::uint64_t setup, std::uint64_t identity, const TestLaunches& test);

// The first of the user's kernels whose recorded launches are not among the `seen` outlines; null if there is
// none. A vendor's library may choose other kernels under a tool, where memory is aligned otherwise.
const Kernel* first_unseen(const LaunchRecord& recorded, const std::set<std::uint64_t>& seen);

}  // namespace testbay
