#include "exec/slot_context.hpp"

namespace testbay {

unsigned SlotContext::take_seat() {
  unsigned seat = 0;
  while (!seats_.insert(seat).second) ++seat;
  return seat;
}

PythonSettings SlotContext::python_settings(const Lane& lane) {
  if (!keeper_) {
    keeper_ = std::make_unique<Keeper>(loop, [this] {
      keeper_->poll();
      keeper_->read_output([](std::string_view) {});
    });
  }
  PythonSettings settings{"", lane.python, plan.base(), keeper_->scratch() / std::to_string(lane.stage)};
  settings.lists_only = plan.list_only;
  settings.seed = plan.options.seed;
  settings.seats = plan.most_slots;
  settings.workers = lane.workers.value_or(0);
  return settings;
}

}  // namespace testbay
