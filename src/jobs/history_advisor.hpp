// Applies history to a run's jobs, and adds the run's results to it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/history.hpp"
#include "model/job.hpp"
#include "plan/plan.hpp"

namespace testbay {

class HistoryAdvisor {
 public:
  HistoryAdvisor(const Plan& plan, const Lanes& lanes, History& history)
      : plan_(plan), lanes_(lanes), history_(history) {}

  // Returns whether the job needs a process to itself.
  bool recall(Job& job) const;
  // Gives each the kernels that it has launched. Returns how many have never been recorded.
  std::size_t recall_kernels(LaneId lane, std::vector<Test>& tests) const;
  void learn(const Job& job, const Result& result);
  void learn_order(const Job& job);
  void learn_to_isolate(const Job& job);

  // How long all of the lane's tests took together, when the same ones were last asked for.
  std::optional<double> recall_total(LaneId lane) const;
  // Call only for a run that was not cut short.
  void learn_totals();
  // The symbols of the kernels that its tool left out then. They are only a guess for this run.
  Names recall_left_out(LaneId lane) const;
  void learn_left_out(LaneId lane, Names symbols);

 private:
  // On each of the architectures on which it may run.
  std::vector<std::string> keys_of(const Job& job) const;
  std::string total_key(LaneId lane) const;

  const Plan& plan_;
  const Lanes& lanes_;
  History& history_;
  std::vector<double> totals_;
};

}  // namespace testbay
