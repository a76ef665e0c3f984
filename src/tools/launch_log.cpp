#include "tools/launch_log.hpp"

#include <algorithm>
#include <utility>

#include "code/signature.hpp"
#include "text/printable.hpp"
#include "text/strings.hpp"
#include "tools/frames.hpp"

namespace testbay {
namespace {

constexpr const char* has_child = "a child process may have used the GPU";

}  // namespace

Kernel kernel_named(std::string_view symbol, std::string_view origin, bool is_vendors) {
  constexpr std::size_t longest_name = 500;
  const std::string name =
      symbol.empty() ? "(unnamed)" : short_function_name(guard::demangled(std::string(symbol)));
  return {stable_hash(symbol), printable_name(fit(name, longest_name)), printable_name(origin), is_vendors,
          std::string(symbol)};
}

void LaunchLog::read_line(std::string_view line) {
  if (line == "unseen") {
    doubt_ = has_child;
  } else if (const auto fields = split(line, '\t'); fields.size() < 2 || !read_fields(fields)) {
    doubt_ = "its launch record is damaged";
  }
}

// Returns whether they are valid.
bool LaunchLog::read_fields(const std::vector<std::string_view>& fields) {
  const std::string_view name = fields[0];
  const std::string pid(fields[1]);
  Process& process = processes_[pid];
  if (name == "worker") {
    runs_tests_ = pid;
    stretches_.clear();
  } else if (name == "began") {
    live_users_.insert(pid);
    recent_users_.insert(pid);
  } else if (name == "ended") {
    live_users_.erase(pid);
    has_ended_ = has_ended_ || pid == runs_tests_;
  } else if (name == "kernel" && fields.size() == 6 &&
             to_number<std::size_t>(fields[2]) == process.kernels.size()) {
    const bool is_copy = fields[3].empty() && fields[4].empty();
    process.kernels.push_back(
        is_copy ? nullptr : std::make_shared<Kernel>(kernel_named(fields[3], fields[4], fields[5] == "1")));
  } else if (name == "launched" && fields.size() == 6) {
    const auto number = to_number<std::size_t>(fields[2]).value_or(process.kernels.size());
    const auto digest = to_number<std::uint64_t>(fields[4]);
    const auto outline = to_number<std::uint64_t>(fields[5]);
    if (number >= process.kernels.size() || !digest || !outline) return false;
    process.launches.push_back({process.kernels[number], fields[3] != "0", *digest, *outline});
  } else if ((name == "test" || name == "outside") && fields.size() == 4) {
    LaunchRecord record{std::exchange(process.launches, {}), fields[2] != "0", std::string(fields[3])};
    if (runs_tests_.empty()) runs_tests_ = pid;
    if (pid != runs_tests_) return true;
    if (std::exchange(recent_users_, live_users_).size() > live_users_.count(pid)) doubt_ = has_child;
    if (!doubt_.empty()) record.doubt = std::exchange(doubt_, {});
    stretches_.push_back({name == "test", std::move(record)});
  } else {
    return false;
  }
  return true;
}

std::vector<Stretch> LaunchLog::take_stretches() {
  if (has_ended_ && recent_users_.size() > recent_users_.count(runs_tests_)) doubt_ = has_child;
  if (has_ended_ && !doubt_.empty()) stretches_.push_back({false, {{}, true, std::exchange(doubt_, {})}});
  return std::exchange(stretches_, {});
}

}  // namespace testbay
