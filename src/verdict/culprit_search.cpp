#include "verdict/culprit_search.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "model/invariant.hpp"
#include "verdict/bisect.hpp"

namespace testbay {
namespace {

// A suspect is confirmed again only while the search has been short.
constexpr unsigned most_confirmations = 3;
constexpr unsigned short_search = 11;
// Beyond this, as with a leak to which every test adds, the culprits are named as a range.
constexpr std::size_t most_needed = 3;

}  // namespace

CulpritSearch::CulpritSearch(Tests earlier, const Tests& likely, bool known, unsigned width)
    : earlier_(std::move(earlier)), width_(width) {
  if (likely.empty() || (likely == earlier_ && !known)) {
    ask(Phase::all, earlier_);
  } else {
    ask(known ? Phase::known : Phase::likely, likely);
  }
}

void CulpritSearch::ask(Phase phase, Tests tests) {
  phase_ = phase;
  halvings_ += tests.empty() ? 0 : 1;
  probes_ = {std::move(tests)};
}

void CulpritSearch::end(bool proven) {
  probes_.clear();
  if (!proven) shown_.clear();
}

void CulpritSearch::observe(const std::vector<bool>& failures) {
  invariant(!probes_.empty() && failures.size() == probes_.size(), "each replay of a round has an outcome");
  const auto first_failure = std::ranges::find(failures, true);
  const bool failed = first_failure != failures.end();
  const Tests probe = probes_[failed ? static_cast<std::size_t>(first_failure - failures.begin()) : 0];
  if (failed && !probe.empty()) shown_ = probe;
  switch (phase_) {
    case Phase::known:
    case Phase::likely:
    case Phase::all:
      candidates_ = probe;
      if (failed) return phase_ == Phase::known ? end(true) : narrow();
      return probe == earlier_ ? end(false) : ask(Phase::all, earlier_);
    case Phase::parts:
      // The earliest part is taken to have the culprit without being tried. Confirming shows if it has not.
      candidates_ = failed ? probe : bisect(candidates_, width_ + 1).back();
      return narrow();
    case Phase::prefixes:
      if (failed) candidates_.resize(probe.size() - needed_.size());
      if (!failed) too_short_ = probe.size() - needed_.size();
      return try_prefix();
    case Phase::joint:
      if (failed || candidates_.empty() || needed_.size() == most_needed) return confirm(shown_);
      return try_prefix();
    case Phase::confirming: return after_confirming(failed);
    case Phase::control:
      if (failed || confirmations_ == most_confirmations || halvings_ >= short_search) return end(!failed);
      return confirm(shown_);
  }
}

void CulpritSearch::narrow() {
  if (candidates_.size() == 1) return confirm(candidates_);
  phase_ = Phase::parts;
  probes_ = bisect(candidates_, width_ + 1);
  probes_.pop_back();
  halvings_ += static_cast<unsigned>(std::bit_width(probes_.size()));
}

void CulpritSearch::confirm(Tests tests) { ask(Phase::confirming, std::move(tests)); }

void CulpritSearch::after_confirming(bool failed) {
  if (failed) {
    ++confirmations_;
    return ask(Phase::control, {});
  }
  if (confirmations_ > 0 || shown_.size() == 1 || std::exchange(has_tried_prefixes_, true)) return end(false);
  candidates_ = shown_;
  try_prefix();
}

// The last test of the shortest prefix that still brings the failure about is needed for it.
void CulpritSearch::try_prefix() {
  if (candidates_.size() > too_short_ + 1) {
    Tests tests(candidates_.begin(),
                candidates_.begin() + static_cast<std::ptrdiff_t>(too_short_ + candidates_.size()) / 2);
    tests.insert(tests.end(), needed_.begin(), needed_.end());
    return ask(Phase::prefixes, std::move(tests));
  }
  needed_.insert(needed_.begin(), candidates_.back());
  candidates_.pop_back();
  too_short_ = 0;
  ask(Phase::joint, needed_);
}

}  // namespace testbay
