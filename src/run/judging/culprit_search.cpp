#include "run/judging/culprit_search.hpp"

#include <utility>

namespace testbay {
namespace {

// A suspect is confirmed again only while the search has been short.
constexpr unsigned most_confirmations = 3;
constexpr unsigned short_search = 11;
// Beyond this, as with a leak to which every test adds, the culprits are named as a range.
constexpr std::size_t most_needed = 3;

}  // namespace

CulpritSearch::CulpritSearch(Tests earlier, const Tests& likely, bool known) : earlier_(std::move(earlier)) {
  if (likely.empty() || (likely == earlier_ && !known)) {
    ask(Phase::all, earlier_);
  } else {
    ask(known ? Phase::known : Phase::likely, likely);
  }
}

void CulpritSearch::ask(Phase phase, Tests tests) {
  phase_ = phase;
  replays_ += tests.empty() ? 0 : 1;
  probe_ = std::move(tests);
}

void CulpritSearch::end(bool proven) {
  probe_.reset();
  if (!proven) shown_.clear();
}

void CulpritSearch::observe(bool failed) {
  if (!probe_) return;
  const Tests probe = *probe_;
  if (failed && !probe.empty()) shown_ = probe;
  switch (phase_) {
    case Phase::known:
    case Phase::likely:
    case Phase::all:
      candidates_ = probe;
      if (failed) return phase_ == Phase::known ? end(true) : halve();
      return probe == earlier_ ? end(false) : ask(Phase::all, earlier_);
    case Phase::halves:
      // The other half is taken to have the culprit without being tried. Confirming shows if it has not.
      candidates_.resize(candidates_.size() - probe.size());
      if (failed) candidates_ = probe;
      return halve();
    case Phase::prefixes:
      if (failed) candidates_.resize(probe.size() - needed_.size());
      if (!failed) too_short_ = probe.size() - needed_.size();
      return try_prefix();
    case Phase::joint:
      if (failed || candidates_.empty() || needed_.size() == most_needed) return confirm(shown_);
      return try_prefix();
    case Phase::confirming: return after_confirming(failed);
    case Phase::control:
      if (failed || confirmations_ == most_confirmations || replays_ >= short_search) return end(!failed);
      return confirm(shown_);
  }
}

void CulpritSearch::halve() {
  if (candidates_.size() == 1) return confirm(candidates_);
  ask(Phase::halves, {candidates_.begin() + std::ssize(candidates_) / 2, candidates_.end()});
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
