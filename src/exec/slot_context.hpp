// What the slots of a run share.
#pragma once

#include <filesystem>
#include <memory>
#include <set>
#include <string>

#include "exec/shared_terminal.hpp"
#include "frameworks/python_spares.hpp"
#include "frameworks/python_worker.hpp"
#include "model/job.hpp"
#include "os/keeper.hpp"
#include "plan/plan.hpp"

namespace testbay {

// What the run has learned about a lane. Slots only read it.
struct LaneKnowledge {
  bool listed = false;
  bool templates = true;
  bool narrowing = true;
  bool tool_hides_repeats = false;
  std::filesystem::path controller;  // the folder of its pytest controller, if it has one
  std::uint64_t print_limit = usual_print_limit;
  Names kernels_left_out;                  // the last run's, until this one's records are in
  std::set<std::string> outside_findings;  // the origins of those that come from no test
};

class SlotContext {
 public:
  SlotContext(EventLoop& event_loop, const Plan& run_plan, const Jobs& run_jobs,
              std::filesystem::path run_folder, SharedTerminal& run_terminal, PythonSpares& run_spares)
      : loop(event_loop),
        plan(run_plan),
        jobs(run_jobs),
        folder(std::move(run_folder)),
        terminal(run_terminal),
        spares(run_spares) {}

  WorkerId next_worker() { return workers_started_++; }
  // A live Python slot's number, as in xdist's `gw0`: the lowest that is free.
  unsigned take_seat();
  void free_seat(unsigned seat) { seats_.erase(seat); }
  // Those that are the same for all of a lane's Python processes.
  PythonSettings python_settings(const Lane& lane);

  EventLoop& loop;
  const Plan& plan;
  const Jobs& jobs;
  const std::filesystem::path folder;  // for the run's logs
  SharedTerminal& terminal;
  PythonSpares& spares;

 private:
  WorkerId workers_started_ = 0;
  std::set<unsigned> seats_;
  // It runs nothing. Its scratch folder is for all the workers, and goes even if the runner is killed.
  std::unique_ptr<Keeper> keeper_;
};

}  // namespace testbay
