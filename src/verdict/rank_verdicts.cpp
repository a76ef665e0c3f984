#include "verdict/rank_verdicts.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

#include "text/strings.hpp"

namespace testbay {
namespace {

// More would bury the first.
constexpr std::size_t most_messages_in_full = 3;

template <class Holds>
std::vector<unsigned> parts_where(const RankParts& parts, const Holds& holds) {
  std::vector<unsigned> ranks;
  for (unsigned rank = 0; rank < parts.size(); ++rank) {
    if (holds(parts[rank])) ranks.push_back(rank);
  }
  return ranks;
}

}  // namespace

std::vector<unsigned> in_order_of_failure(const RankParts& parts) {
  std::vector<unsigned> ranks(parts.size());
  std::iota(ranks.begin(), ranks.end(), 0U);
  std::ranges::stable_sort(ranks, {}, [&](unsigned rank) {
    return parts[rank].failed_at.value_or(std::numeric_limits<double>::infinity());
  });
  return ranks;
}

Outcome joint_outcome(const RankParts& parts) {
  const RankPart& first = parts[in_order_of_failure(parts)[0]];
  if (first.has_failed())
    return first.outcome && fails_run(*first.outcome) ? *first.outcome : Outcome::failed;
  for (const Outcome outcome : {Outcome::xfailed, Outcome::passed}) {
    if (std::ranges::count(parts, outcome, &RankPart::outcome) > 0) return outcome;
  }
  return Outcome::skipped;
}

std::string joint_message(const RankParts& parts) {
  const Outcome outcome = joint_outcome(parts);
  if (!fails_run(outcome)) return std::ranges::find(parts, outcome, &RankPart::outcome)->message;
  std::vector<std::string> messages;
  std::vector<bool> is_told(parts.size());
  for (const unsigned rank : in_order_of_failure(parts)) {
    const RankPart& part = parts[rank];
    if (!part.has_failed() || is_told[rank]) continue;
    // GoogleTest's first line is only the place and the kind of assertion, and the values follow.
    const auto alike = parts_where(parts, [&](const RankPart& other) {
      const bool is_python = contains(part.message, "\nE ");
      return other.has_failed() && (is_python ? first_line(other.message) == first_line(part.message)
                                              : other.message == part.message);
    });
    for (const unsigned other : alike) is_told[other] = true;
    const bool in_full = messages.size() < most_messages_in_full;
    messages.push_back(numbered("rank", alike) + ": " +
                       (in_full ? part.message : std::string(first_line(part.message))));
  }
  return join(messages, "\n");
}

std::string describe_stragglers(const RankParts& parts) {
  std::vector<std::string> clauses;
  const auto add = [&](const auto& holds, const char* one, const char* several) {
    const auto ranks =
        parts_where(parts, [&](const RankPart& part) { return !part.has_failed() && holds(part); });
    if (!ranks.empty()) clauses.push_back(numbered("rank", ranks) + (ranks.size() == 1 ? one : several));
  };
  add([](const RankPart& part) { return part.has_begun && !part.has_ended; }, " was still in the test",
      " were still in the test");
  add([](const RankPart& part) { return !part.has_begun; }, " had not begun it", " had not begun it");
  if (!clauses.empty())
    add([](const RankPart& part) { return part.has_ended; }, " had ended it", " had ended it");
  return join(clauses, "; ");
}

}  // namespace testbay
