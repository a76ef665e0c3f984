#include "run/listings.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "model/error.hpp"
#include "os/explain.hpp"
#include "plan/lanes.hpp"
#include "text/strings.hpp"

namespace testbay {
namespace {

// Below this, collecting the whole suite takes little longer than collecting one file.
constexpr std::size_t fewest_tests_to_narrow = 100;

}  // namespace

void Listings::add(LaneId id, report::Listed listed) {
  Lane& lane = lanes_[id];
  LaneState& state = control_.state(id);
  const said::Ready& about = listed.about_suite;
  const std::vector<Test>& tests = listed.tests;
  control_.limit_failures(lane.stage, about.max_fail);
  if (lane.suite.junit.empty()) lane.suite.junit = about.junit;
  state.needs_controller = about.needs_controller && !plan_.list_only;
  state.seed_args = about.seed_args;
  if (!state.seed_args.empty()) control_.note(id, "pytest has " + join(state.seed_args, " "));
  std::set<ToolMode> other_tools;
  for (const auto& [mode, tool] : lane.other_tools) other_tools.insert(mode);
  holders_.judge.describe(
      id, {.is_python = !lane.framework,
           .has_tool = lane.tool != nullptr,
           .is_large = tests.size() >= fewest_tests_to_narrow && tests.front().file != tests.back().file,
           .has_max_fail = control_.has_failure_limit(lane.stage),
           .other_tools = std::move(other_tools)});
  if (const auto unknown = plan_.filter.asks_for_kernels() ? history_.recall_kernels(id, listed.tests) : 0;
      unknown > 0)
    control_.note(id, "kernel() matches none of " + plural(unknown, "test") +
                          " that guard has yet to record; run with --tools guard");
  holders_.scheduler.listed(id);
  holders_.sharder.listed({id, std::move(listed.tests)});
}

bool Listings::advance() {
  for (LaneListing& listing : holders_.sharder.take_divided())
    tally_.add(waiting_.emplace_back(table_.add_listing(std::move(listing))));
  bool moved = false;
  for (; !waiting_.empty(); waiting_.pop_front()) {
    AddedJobs& added = waiting_.front();
    const bool is_stopped = !control_.stopped(lanes_[added.lane].stage).empty();
    if (!is_stopped && !task_ && (needs_launcher(added) || !missing_tools(added).empty()))
      task_ = std::make_unique<SideTask>([this, &added] { find_programs(added); });
    if (!is_stopped && task_ && !task_->advance()) break;
    task_.reset();
    if (lanes_[added.lane].follows_records) {
      // A tool has to be told which kernels to leave out when it starts, so only a guess can save its worker.
      const bool has_guess = !control_.state(added.lane).known.kernels_left_out.empty();
      holders_.scheduler.expect_jobs(added.lane, has_guess || !lanes_[added.lane].checks_only_own);
      unrecorded_.emplace(LaneId{added.lane}, std::move(added));
    } else if (!is_stopped) {
      schedule(std::move(added));
    }
    moved = true;
  }
  for (auto next = unrecorded_.begin(); next != unrecorded_.end();) {
    const auto entry = next++;
    const bool is_stopped = !control_.stopped(lanes_[entry->first].stage).empty();
    if (const auto recorder = sparer_.recorder_of(entry->first);
        !is_stopped && recorder && is_recording(*recorder))
      continue;
    AddedJobs added = std::move(unrecorded_.extract(entry).mapped());
    holders_.scheduler.expect_jobs(added.lane, false);
    moved = true;
    if (is_stopped) continue;
    spare(added);
    leave_kernels_out(added);
    schedule(std::move(added));
  }
  return moved;
}

// A case that the judge still holds has failed, and so spares nothing anyway.
bool Listings::is_recording(LaneId lane) const {
  return holders_.pool.has_slot(lane) || holders_.scheduler.has_work(lane) || holds(lane);
}

void Listings::spare(AddedJobs& added) {
  std::erase_if(added.to_run, [&](JobId job) {
    Result result;
    result.outcome = Outcome::passed;
    result.spared = sparer_.spare(table_.jobs()[job]);
    const bool is_spared = result.spared.has_value();
    if (is_spared) tally_.finish(job, std::move(result));
    return is_spared;
  });
}

void Listings::leave_kernels_out(const AddedJobs& added) {
  const Lane& lane = lanes_[added.lane];
  event::KernelsLeftOut left_out{lane.key, {}};
  Names symbols;
  for (Kernel& kernel : sparer_.kernels_to_leave_out(added.lane)) {
    left_out.kernels.push_back(kernel.id);
    symbols.push_back(std::move(kernel.symbol));
  }
  std::ranges::sort(symbols);
  const Names guess = std::exchange(control_.state(added.lane).known.kernels_left_out, symbols);
  // Otherwise the tool could find nothing in them, so the report has nothing to warn of.
  if (lane.checks_only_own && !symbols.empty()) publisher_.publish(std::move(left_out));
  if (lane.framework) return;  // each batch starts the tool anew
  history_.learn_left_out(added.lane, symbols);
  if (can_keep_tool(guess, symbols, lane.checks_only_own, added.to_run.size())) return;
  for (auto& [id, open] : holders_.pool.slots()) {
    if (open.lane != added.lane) continue;
    explain([&] { return fmt::format("slot {} closes: a new one is to leave other kernels out", open.id); });
    holders_.pool.close(open, false);
  }
}

bool Listings::is_waiting(LaneId lane) const {
  return std::ranges::count(waiting_, lane, &AddedJobs::lane) > 0;
}

bool Listings::keeps_slots_waiting(LaneId lane) const {
  const auto has_slot = [&](LaneId other) { return holders_.pool.has_slot(other); };
  return is_waiting(lane) ||
         (holders_.sharder.holds(lane) && std::ranges::all_of(holders_.sharder.awaited_by(lane), has_slot));
}

bool Listings::needs_launcher(const AddedJobs& added) const {
  return added.has_ranks && !lanes_[added.lane].launcher;
}

std::vector<std::string> Listings::missing_tools(const AddedJobs& added) const {
  const Lane& like = lanes_[added.lane];
  std::vector<std::string> missing;
  std::ranges::copy_if(added.tools, std::back_inserter(missing), [&](const std::string& tool) {
    return std::ranges::none_of(lanes_, [&](const Lane& lane) {
      return lane.key == LaneKey{like.key.suite, like.key.target, tool} &&
             lane.suite.paths == like.suite.paths;
    });
  });
  return missing;
}

void Listings::find_programs(AddedJobs& added) {
  Lane& lane = lanes_[added.lane];
  const auto try_to = [&](const auto& find) {
    try {
      find();
    } catch (const Error& error) {
      tally_.fail_setup(added.lane, error.status(), error.what(), "");
    }
  };
  if (needs_launcher(added)) try_to([&] { lane.launcher = make_launcher(plan_, lane); });
  for (const std::string& tool : missing_tools(added)) {
    try_to([&] {
      if (auto under = make_lane_under(plan_, lane, tool, ArgumentRouter(plan_, lanes_)))
        control_.add({std::move(*under)});
    });
  }
}

void Listings::schedule(AddedJobs added) {
  const Jobs& jobs = table_.jobs();
  const auto drop_unrunnable = [&](Sequence& sequence) {
    if (control_.state(added.lane).abandoned) control_.give_up(added.lane, std::exchange(sequence, {}));
    if (!needs_launcher(added)) return;
    std::erase_if(sequence, [&](JobId job) {
      if (jobs[job].shape->ranks.count > 0)
        tally_.finish(job, Outcome::error, "never started: it has no launcher");
      return jobs[job].shape->ranks.count > 0;
    });
  };
  for (Sequence& sequence : added.sequences) {
    drop_unrunnable(sequence);
    if (!sequence.empty())
      holders_.scheduler.add(Assignment{Purpose::ordinary, WorkerNeed::clean, std::move(sequence)});
  }
  drop_unrunnable(added.to_run);
  std::vector<std::pair<JobId, bool>> decided;
  decided.reserve(added.decided.size());
  for (const auto& [job, verdict] : added.decided) decided.emplace_back(job, fails_run(verdict.outcome));
  std::map<unsigned, Sequence> rounds;
  for (const JobId job : added.to_run) rounds[jobs[job].round].push_back(job);
  for (const auto& [round, its] : rounds) holders_.precedence.add(lanes_[added.lane].stage, its, decided);
}

}  // namespace testbay
