#include "tools/guard_log.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <span>

#include "code/signature.hpp"
#include "tools/frames.hpp"

namespace testbay {
namespace {

using Fields = std::span<const std::string_view>;

std::vector<Frame> frames_with_role(std::string_view role, Fields fields) {
  std::vector<Frame> frames;
  for (; fields.size() >= 5; fields = fields.subspan(5)) {
    if (fields[0] != role) continue;
    frames.push_back({std::string(fields[1]), std::string(fields[2]), to_number<int>(fields[3]).value_or(0),
                      std::string(fields[4])});
  }
  return frames;
}

// The kind, the message, the kernel and the allocation's size, and then frames.
Finding guard_finding(Fields fields, bool is_traced) {
  Finding finding;
  finding.kind = fields[0];
  finding.message = fields[1];
  finding.kernel = short_function_name(guard::demangled(std::string(fields[2])));
  finding.allocation.size = leading_count(fields[3]);
  finding.host_stack = frames_with_role("called", fields.subspan(4));
  finding.allocation.made_at = frames_with_role("made", fields.subspan(4));
  finding.allocation.freed_at = frames_with_role("freed", fields.subspan(4));
  finding.lacks_places = !is_traced;
  if (!finding.kernel.empty()) finding.device_stack = {{finding.kernel, ""}};
  const Frame* call = frame_at_fault(finding.host_stack);
  if (call != nullptr && (finding.kind == "invalid-copy" || finding.kind == "invalid-free")) {
    finding.file = call->file;
    finding.line = call->line;
  }
  return finding;
}

class GuardParser : public LogParser {
 public:
  explicit GuardParser(const ToolUse& use)
      : is_traced_(use.is_traced), expects_pause_(use.worker_synchronises) {}

  void read_line(std::string_view line) override {
    const auto all = split(line, '\t');
    const std::string_view name = all[0];
    const Fields fields = Fields(all).subspan(1);
    if (fields.size() == 1 && read_event(name, std::string(fields[0]))) return;
    if (name == "finding" && fields.size() >= 4) return found(guard_finding(fields, is_traced_));
    if (name == "suspect" && fields.size() >= 4)
      return suspects_.push_back(guard_finding(fields, is_traced_));
    if (name == "unguarded" && fields.size() == 2) {
      unguarded_[std::string(fields[1])] += leading_count(fields[0]);
      return;
    }
    Finding error;
    error.kind = finding_kind::tool_error;
    error.message = name == "error" && !fields.empty() ? fields[0] : "guard's log is damaged";
    found(std::move(error));
  }

  void end_report() override {}
  std::vector<Finding> take_suspects() override { return std::exchange(suspects_, {}); }

  std::string take_unchecked() override {
    Names reasons;
    for (const auto& [reason, count] : std::exchange(unguarded_, {}))
      reasons.push_back(plural(count, "allocation") + " " + reason);
    if (std::ranges::any_of(open_, [&](const std::string& pid) { return !told_of_.contains(pid); }))
      reasons.emplace_back(
          "a process has not exited in the usual way, which is when its canaries are checked");
    told_of_ = open_;
    return join(reasons, "; ");
  }

  Closing closing() const override {
    if (!has_loaded_ || (expects_pause_ && paused_.empty())) {
      return {
          Closing::State::unfinished,
          "did not load into the tests' process; see that nothing resets LD_PRELOAD, that the program is not "
          "static or setuid, and that .testbay is not on a noexec mount or in a path with a colon"};
    }
    return {has_begun_ ? Closing::State::checked : Closing::State::nothing_checked, "", 0, !open_.empty()};
  }

 private:
  // A Python worker checks its canaries at each pause, and any other process when it exits.
  bool read_event(std::string_view name, const std::string& pid) {
    if (name == "loaded") {
      has_loaded_ = true;
    } else if (name == "began") {
      has_begun_ = true;
      if (!paused_.contains(pid)) open_.insert(pid);
    } else if (name == "paused" || name == "ended") {
      if (name == "paused") paused_.insert(pid);
      open_.erase(pid);
    } else {
      return false;
    }
    return true;
  }

  bool is_traced_;
  bool expects_pause_;
  bool has_loaded_ = false;
  bool has_begun_ = false;
  std::set<std::string> paused_;
  std::set<std::string> open_;  // the processes that have canaries yet to be checked
  std::set<std::string> told_of_;
  std::map<std::string, std::uint64_t> unguarded_;
  std::vector<Finding> suspects_;
};

}  // namespace

std::unique_ptr<LogParser> new_guard_parser(const ToolUse& use) { return std::make_unique<GuardParser>(use); }

std::optional<Finding> finding_in_note(std::string_view line) {
  const auto fields = split(line, '\t');
  if (fields[0] != "finding" || fields.size() < 5) return std::nullopt;
  return guard_finding(Fields(fields).subspan(1), true);
}

void AllocationPlaces::read_line(std::string_view line) {
  const auto fields = split(line, '\t');
  can_tell_ = can_tell_ || fields[0] == "allocates";
  if (fields[0] == "made" && fields.size() >= 3)
    places_[leading_count(fields[1])] = {leading_count(fields[2]),
                                         frames_with_role("made", Fields(fields).subspan(3))};
}

void AllocationPlaces::describe(std::uint64_t address, Finding& finding) const {
  finding.lacks_places = can_tell_;
  const auto after = places_.upper_bound(address);
  if (after == places_.begin()) return;
  const auto& [start, place] = *std::prev(after);
  if (address - start < place.size) finding.allocation = {place.size, place.stack};
}

}  // namespace testbay
