// Owns the pytest controllers, and knows which lanes each serves.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "exec/pytest_controller.hpp"
#include "exec/slot_context.hpp"

namespace testbay {

class Controllers {
 public:
  Controllers(SlotContext& context, const Lanes& lanes) : context_(context), lanes_(lanes) {}

  // Starts one for the lane unless it has one or can share one. Returns that controller's folder.
  const std::filesystem::path& give(LaneId lane);
  void pass_on(const Job& job, const Result& result);
  void tick(double now);

  struct News {
    ControllerNews what;
    std::vector<LaneId> lanes;
    std::string log;
  };
  std::vector<News> take_news(std::size_t stage);

  // For the three below, see PytestController.
  void finish(std::size_t stage, const std::string& stopped);
  void interrupt(std::size_t stage, bool at_once);
  bool have_ended(std::size_t stage);
  void remove(std::size_t stage);

 private:
  SlotContext& context_;
  const Lanes& lanes_;
  std::map<std::size_t, std::vector<std::unique_ptr<PytestController>>> by_stage_;
  std::map<LaneId, PytestController*> by_lane_;
};

}  // namespace testbay
