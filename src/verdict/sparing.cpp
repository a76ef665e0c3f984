#include "verdict/sparing.hpp"

#include <algorithm>

#include "code/digest.hpp"

namespace testbay {

std::string why_not_needed(ToolNeed need, const TestLaunches& test, bool only_own) {
  if (need == ToolNeed::nothing || !test.doubt().empty()) return "";
  if (!test.own.uses_gpu && !test.outside.uses_gpu) return "it launches and copies nothing";
  if (need == ToolNeed::gpu) return "";
  bool has_kernel = false;
  for (const LaunchRecord* record : {&test.own, &test.outside}) {
    for (const Launches& launches : record->launches) {
      if (!launches.kernel || (only_own && launches.kernel->is_vendors)) continue;
      if (need == ToolNeed::kernel || launches.has_shared_memory) return "";
      has_kernel = true;
    }
  }
  const std::string kernels = only_own ? "own kernels" : "kernels";
  return has_kernel ? "none of its " + kernels + " has shared memory" : "it launches no " + kernels;
}

bool is_to_be_checked(const Launches& launches, ToolNeed need, bool only_own) {
  if (!launches.kernel->is_vendors) return true;
  return !only_own && (need != ToolNeed::shared_memory || launches.has_shared_memory);
}

bool can_keep_tool(const std::vector<std::string>& guessed, const std::vector<std::string>& wanted,
                   bool only_own, std::size_t tests) {
  // Below this, leaving more kernels out saves less than a new Python worker costs.
  constexpr std::size_t fewest_tests_to_restart = 10;
  if (guessed == wanted) return true;
  return !only_own && tests < fewest_tests_to_restart && std::ranges::includes(wanted, guessed);
}

std::vector<std::uint64_t> clean_keys(std::uint64_t setup, std::uint64_t identity, const TestLaunches& test) {
  std::vector<std::uint64_t> own;
  own.reserve(test.own.launches.size());
  for (const Launches& launches : test.own.launches) own.push_back(launches.digest);
  std::ranges::sort(own);
  std::vector<std::uint64_t> keys = {guard::Digest().add(setup).add(identity).add(own).value()};
  for (const Launches& launches : test.outside.launches)
    keys.push_back(guard::Digest().add(setup).add(launches.digest).value());
  return keys;
}

const Kernel* first_unseen(const LaunchRecord& recorded, const std::set<std::uint64_t>& seen) {
  const auto unseen = std::ranges::find_if(recorded.launches, [&](const Launches& launches) {
    return launches.kernel && !launches.kernel->is_vendors && !seen.contains(launches.outline);
  });
  return unseen == recorded.launches.end() ? nullptr : unseen->kernel.get();
}

}  // namespace testbay
