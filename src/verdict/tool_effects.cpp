#include "verdict/tool_effects.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "text/strings.hpp"
#include "verdict/guard_rules.hpp"

namespace testbay {
namespace {

constexpr const char* usual_effects =
    "it depends on timing, on free memory or on another GPU tool such as a profiler, which the tool upsets";

bool is_pass(const Attempt& attempt) {
  return !fails_run(attempt.outcome) && attempt.outcome != Outcome::skipped;
}

// The tool has said nothing of these. A timeout is too dear to repeat, and an error may be the tool's own.
bool is_bare_failure(const Result& result) {
  return result.findings.empty() && (result.outcome == Outcome::failed || result.outcome == Outcome::crashed);
}

// As a filter's pattern inside a TOML literal string.
std::string pattern_for(std::string id) {
  std::ranges::replace_if(id, [](char c) { return contains("'\"{}$*\\", std::string_view(&c, 1)); }, '?');
  return id;
}

class ToolRules {
 public:
  ToolRules(const std::vector<Attempt>& attempts, const Circumstances& known, const ToolEvidence& evidence,
            const std::string& id)
      : attempts_(attempts), known_(known), evidence_(evidence), id_(id) {}

  Step decide() const {
    Step step = decide_on_outcome();
    auto* settled = std::get_if<step::Settle>(&step);
    return settled != nullptr && is_under_guard() ? guard_.add_lines(std::move(*settled)) : step;
  }

 private:
  bool is_under_guard() const { return attempts_[0].under.poisons_memory; }

  Step decide_on_outcome() const {
    const auto found = std::ranges::find_if(evidence_.comparisons, [](const Attempt& attempt) {
      return attempt.outcome == Outcome::findings && !is_other_tool(tool_mode_for(attempt.purpose));
    });
    if (found != evidence_.comparisons.end()) return settle_on(*found);
    if (std::ranges::all_of(attempts_, [](const Attempt& a) { return a.under.missed_pool; })) {
      if (auto step = after_missing_pool()) return *step;
    }
    Step usual = next_step(attempts_, known_);
    const auto* settled = std::get_if<step::Settle>(&usual);
    if (settled == nullptr || !is_bare_failure(settled->result)) return usual;
    // That is a fault on the GPU, which a pool could hide, and not the tool's doing.
    if (std::ranges::any_of(attempts_, &Attempt::killed_context)) return usual;
    if (auto step = is_under_guard() ? guard_.blame_fresh_memory(settled->result) : std::nullopt)
      return *step;
    if (auto step = after_failing_without_pool()) return *step;
    return explain(*settled);
  }

  std::vector<const Attempt*> tried(Purpose purpose) const {
    std::vector<const Attempt*> found;
    for (const Attempt& attempt : evidence_.comparisons) {
      if (attempt.purpose == purpose) found.push_back(&attempt);
    }
    return found;
  }

  static step::Settle settle_on(const Attempt& pooled) {
    Result result;
    result.adopt(pooled);
    if (result.outcome == Outcome::passed) result.message = "passes only with the memory pools on";
    return {std::move(result)};
  }

  // The cause is plain, so the attempt with the pools on speaks for the test, however it ends.
  std::optional<Step> after_missing_pool() const {
    const auto pooled = tried(Purpose::pooled);
    if (pooled.empty()) return try_if_allowed(known_, Purpose::pooled);
    if (pooled[0]->outcome == Outcome::skipped) return std::nullopt;
    step::Settle settled = settle_on(*pooled[0]);
    return is_bare_failure(settled.result) ? explain(std::move(settled)) : settled;
  }

  // Nothing names the pool, and a failure and a pass could be chance. So each has to show twice.
  std::optional<Step> after_failing_without_pool() const {
    const auto pooled = tried(Purpose::pooled);
    const auto passed = [](const Attempt* attempt) { return is_pass(*attempt); };
    if (!attempts_[0].under.may_miss_pool || !std::ranges::all_of(pooled, passed)) return std::nullopt;
    // Until zeros have been tried, the pools could hide a read of fresh memory.
    const Attempt* zeroed = evidence_.find(Purpose::zeroed);
    if (is_under_guard() &&
        (zeroed == nullptr || is_pass(*zeroed) || known_.refused.contains(Purpose::traced)))
      return std::nullopt;
    if (pooled.empty())
      return evidence_.is_affordable ? try_if_allowed(known_, Purpose::pooled) : std::nullopt;
    if (auto step = is_under_guard() ? guard_.doubt_pass_with_pools() : std::nullopt) return step;
    const auto fails = [](const Attempt& a) { return fails_run(a.outcome) && !a.crowded_out; };
    const auto fails_alone = [&](const Attempt& a) { return fails(a) && a.position == 0; };
    if (std::ranges::count_if(attempts_, fails) < 2 || std::ranges::none_of(attempts_, fails_alone)) {
      const bool was_tried = std::ranges::count(attempts_, Purpose::alone, &Attempt::purpose) > 0;
      return was_tried ? std::nullopt : try_if_allowed(known_, Purpose::alone);
    }
    return pooled.size() < 2 ? try_if_allowed(known_, Purpose::pooled) : settle_on(*pooled.back());
  }

  // A test that was never seen to fail alone could pass without the tool merely for being alone.
  Step explain(step::Settle settled) const {
    const auto plain = tried(Purpose::plain);
    if (plain.empty()) {
      const bool is_worth_it = settled.result.confirmed && evidence_.is_affordable;
      return (is_worth_it ? try_if_allowed(known_, Purpose::plain) : std::nullopt).value_or(settled);
    }
    if (!is_pass(*plain[0])) return settled;
    const UnderTool& under = attempts_.back().under;
    settled.result.message = fmt::format(
        "passes without {0}, and fails under it with no finding\n"
        "likely cause: {1}\n"
        "to skip it there, add to testbay.toml:\n"
        "  [[override]]\n"
        "  where = 'id(\"{2}\") and tool({0})'\n"
        "  skip = \"does not work under {0}\"\n"
        "{3}",
        under.tool, under.likely_effect.empty() ? usual_effects : under.likely_effect, pattern_for(id_),
        settled.result.message);
    return settled;
  }

  const std::vector<Attempt>& attempts_;
  const Circumstances& known_;
  const ToolEvidence& evidence_;
  const std::string& id_;
  GuardRules guard_{attempts_, known_, evidence_};
};

}  // namespace

bool ToolEvidence::any_pass() const { return std::ranges::any_of(comparisons, is_pass); }

const Attempt* ToolEvidence::find(Purpose purpose) const {
  const auto found = std::ranges::find(comparisons, purpose, &Attempt::purpose);
  return found == comparisons.end() ? nullptr : &*found;
}

Step next_step_under_tool(const std::vector<Attempt>& attempts, const Circumstances& circumstances,
                          const ToolEvidence& evidence, const std::string& id) {
  if (!attempts[0].under.tool.empty()) return ToolRules(attempts, circumstances, evidence, id).decide();
  Step step = next_step(attempts, circumstances);
  if (!std::holds_alternative<step::Unexplained>(step)) return step;
  return GuardRules(attempts, circumstances, evidence).explain_by_guard().value_or(step);
}

bool apply_race_trace(std::vector<Attempt>& attempts, Attempt& trace) {
  std::vector<Finding> known;
  for (Attempt& attempt : attempts) {
    std::erase_if(attempt.findings, [&](const Finding& finding) {
      return std::ranges::count(trace.under.outside_origins, finding.origin()) > 0;
    });
    for (Finding& finding : attempt.findings) {
      const auto traced = std::ranges::find(trace.findings, finding.origin(), &Finding::origin);
      if (traced != trace.findings.end()) finding.host_stack = traced->host_stack;
    }
    if (!attempt.findings.empty()) known = attempt.findings;
  }
  if (known.empty()) return !trace.findings.empty();
  if (trace.outcome == Outcome::findings) trace.findings = std::move(known);
  return true;
}

}  // namespace testbay
