// Turns the changes in what a slot is doing into spans of time, few enough to be kept in the journal.
#pragma once

#include <optional>
#include <utility>

#include "model/event.hpp"

namespace testbay {

class SlotTimeline {
 public:
  SlotTimeline() = default;
  // `first` has its start, and no end yet.
  explicit SlotTimeline(event::Span first) : present_(std::move(first)) {}

  // Returns an earlier span, if this shows that it has ended.
  std::optional<event::Span> change(Activity activity, double at) {
    if (activity == present_.activity) return std::nullopt;
    std::optional<event::Span> ended;
    present_.to = at;
    if (!past_ || (past_->activity != present_.activity && at - present_.from >= shortest)) {
      ended = std::exchange(past_, present_);
    } else {
      past_->to = at;
    }
    present_.activity = activity;
    present_.from = at;
    return ended;
  }

  // The spans that `change` has yet to return.
  std::vector<event::Span> finish(double at) {
    present_.to = at;
    if (!past_) return {present_};
    if (past_->activity != present_.activity) return {*past_, present_};
    past_->to = at;
    return {*past_};
  }

 private:
  // Anything shorter counts as part of what came before.
  static constexpr double shortest = 0.01;

  std::optional<event::Span> past_;
  event::Span present_;
};

}  // namespace testbay
