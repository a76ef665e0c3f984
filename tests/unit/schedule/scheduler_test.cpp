#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <functional>
#include <numeric>
#include <random>

#include "model/invariant.hpp"
#include "simulation.hpp"

namespace testbay {
namespace {

constexpr std::uint64_t gib = 1ULL << 30U;

std::shared_ptr<const Shape> shape_on(std::size_t devices, unsigned gpus,
                                      Isolation isolation = Isolation::reuse) {
  Shape shape{std::vector<std::size_t>(devices), gpus, {}, isolation};
  std::iota(shape.devices.begin(), shape.devices.end(), 0);
  return std::make_shared<const Shape>(shape);
}

Scenario one_lane(std::size_t devices, unsigned slots, bool batched = false) {
  Scenario scenario;
  scenario.capacity = {slots, slots, std::vector<DeviceSize>(devices, {10 * gib, 0})};
  scenario.lanes = {{*shape_on(devices, 1), batched, 0, slots}};
  return scenario;
}

Scenario random_scenario(std::uint64_t seed) {
  std::mt19937_64 random(seed);
  const auto below = [&](std::size_t limit) { return static_cast<unsigned>(random() % limit); };
  Scenario scenario;
  scenario.capacity = {1 + below(12), 1 + below(6), {}};
  const std::size_t devices = 1 + below(4);
  const std::uint64_t context = below(2) * gib / 2;
  for (std::size_t i = 0; i < devices; ++i)
    scenario.capacity.devices.push_back({(8 + 8 * below(3)) * gib, context, below(5) == 0});
  scenario.startup = below(3);
  scenario.fork = 0.25 * below(3);
  scenario.workers_let_go = below(2) == 0;
  scenario.forks_have_tests = below(2) == 0;
  for (LaneId lane = 0, lanes = 1 + below(3); lane < lanes; ++lane) {
    scenario.lanes.push_back({*shape_on(devices, 1), below(2) == 0, 1.0 * below(2), 1 + below(4)});
    scenario.lanes.back().group = below(2);
    if (scenario.lanes.back().group == 1) scenario.lanes.back().most_slots = 1 + seed % 3;
    if ((seed + lane) % 5 == 0) scenario.lanes.back().most_useful_slots = 1 + seed % 3;
    if (lane > 0 && seed % 4 == 0) scenario.follows[lane] = 0;
    const bool has_history = below(2) == 0;
    for (unsigned files = below(12); files > 0; --files) {
      const std::uint64_t most_bytes = below(3) == 0 ? 8 * gib * (1 + below(3)) : gib;
      Shape shape = *shape_on(devices, 1, static_cast<Isolation>(below(5) < 3 ? 0 : below(3)));
      std::erase_if(shape.devices,
                    [&](std::size_t d) { return scenario.capacity.devices[d].memory < most_bytes; });
      if (shape.devices.empty()) continue;
      if (below(4) == 0) shape.gpus = 1 + below(shape.devices.size());
      const auto shared = std::make_shared<const Shape>(shape);
      const bool is_quick = below(6) == 0;  // and long enough for a probe
      for (unsigned test = 0, tests = 1 + below(is_quick ? 16 : 8); test < tests; ++test) {
        const double seconds = is_quick ? 1e-4 : 0.01 * (1U << below(12));
        Job& job = scenario.add_job(lane, shared, test == 0, seconds);
        job.demand = {random() % most_bytes, 0, below(15) == 0};
        job.demand.declared = below(2) * job.demand.bytes;
        job.failed_before = below(30) == 0;
        if (has_history && below(10) > 0) job.seconds = seed % 7 == 0 ? seconds / 100 : seconds;
        if (below(20) == 0) scenario.crashing.insert(job.id);
        if (below(10) == 0) scenario.returning.insert(job.id);
        if (below(15) > 0) continue;
        constexpr std::array purposes = {Purpose::alone, Purpose::fresh, Purpose::forked, Purpose::traced,
                                         Purpose::exclusive};
        const Purpose purpose = purposes.at(below(purposes.size()));
        scenario.trials.push_back({purpose, worker_for(purpose), {job.id}, 1});
        if (scenario.lanes.back().batched || shape.isolation != Isolation::reuse || below(2) == 0) continue;
        scenario.trials.back() = below(2) == 0
                                     ? Assignment{Purpose::elsewhere, WorkerNeed::other, {job.id}, 1}
                                     : Assignment{Purpose::fresh, WorkerNeed::unforked, {job.id}, 1};
      }
    }
  }
  return scenario;
}

TEST(Scheduler, NoDeviceIsOverbookedAndEachJobRunsOnce) {
  EXPECT_TRUE(rc::check([] {
    const Scenario scenario =
        random_scenario(*rc::gen::noShrink(rc::gen::resize(100, rc::gen::arbitrary<std::uint64_t>())));
    const Simulation run(scenario);
    RC_ASSERT(run.violations == std::vector<std::string>());
    RC_ASSERT(std::ranges::all_of(run.starts, [](const auto& starts) { return starts.size() == 1; }));
    RC_ASSERT(run.trials_run + run.trials_refused == scenario.trials.size());
    // Only a trial for a used worker is ever given up, for want of room beside that worker.
    RC_ASSERT(std::cmp_less_equal(
        run.trials_refused, std::ranges::count(scenario.trials, Purpose::elsewhere, &Assignment::purpose)));
  }));
}

// Rare ones in which slots started and closed without end, or one waited for ever beside work that fitted.
TEST(Scheduler, TheseScenariosEnd) {
  for (const std::uint64_t seed : {9951925525919966967U, 6064246754646619342U, 11467944029520397818U})
    EXPECT_EQ(Simulation(random_scenario(seed)).violations, std::vector<std::string>()) << seed;
}

TEST(Load, RoundingLeavesNothingBelowZero) {
  Job unknown;
  Job first;
  Job second;
  first.seconds = 0.7;
  second.seconds = 0.1;
  Load load;
  for (const Job* job : {&unknown, &first, &second}) load.add(*job);
  for (const Job* job : {&first, &second}) load.remove(*job);
  EXPECT_EQ(load.estimate(0), 0);
}

// In a long stream of small jobs, one that needs much must not have to wait for the stream's end.
TEST(Scheduler, NothingStarves) {
  for (const bool batched : {false, true}) {
    for (const auto& [gpus, demand] : {std::pair(2U, Demand{}),
                                       {1U, Demand{0, 0, true}},
                                       {2U, Demand{0, 0, true}},
                                       {1U, Demand{10 * gib, 10 * gib}},
                                       {2U, Demand{10 * gib, 10 * gib}}}) {
      Scenario scenario = one_lane(2, 4, batched);
      const auto small = shape_on(2, 1, batched ? Isolation::test : Isolation::reuse);
      for (int i = 0; i < 1000; ++i) scenario.add_job(0, small, true, 1 + 0.01 * (i % 7)).demand = {gib, gib};
      scenario.add_job(0, gpus == 1 ? small : shape_on(2, gpus), true, 1).demand = demand;
      const Simulation run(scenario);
      ASSERT_EQ(run.violations, std::vector<std::string>());
      EXPECT_LT(run.starts.back().at(0), run.now / 10) << batched << gpus << demand.bytes << demand.alone;
    }
  }
}

TEST(Scheduler, FailuresComeFirstAndThenTheLongWork) {
  Scenario scenario = one_lane(1, 1);
  for (const double seconds : {1.0, 9.0, 2.0, 5.0})
    scenario.add_job(0, shape_on(1, 1), true, seconds).seconds = seconds;
  scenario.jobs[2].failed_before = true;
  EXPECT_EQ(Simulation(scenario).starts, (std::vector<std::vector<double>>{{16}, {2}, {0}, {11}}));
}

TEST(Scheduler, AFileThatNeedsItsOrderIsKeptWhole) {
  Scenario scenario = one_lane(1, 4);
  const auto shape = shape_on(1, 1);
  for (int i = 0; i < 8; ++i) scenario.add_job(0, shape, i == 0, 10).seconds = 10;
  EXPECT_EQ(Simulation(scenario).now, 20);
  scenario.jobs[5].needs_order = true;
  EXPECT_EQ(Simulation(scenario).now, 80);
}

TEST(Scheduler, AFileIsSplitOnlyIfSecondsOfItAreLeft) {
  for (const bool batched : {false, true}) {
    for (const auto& [each, is_split] : {std::pair(1e-4, false), {0.1, true}}) {
      Scenario scenario = one_lane(1, 4, batched);
      const auto shape = shape_on(1, 1);
      // The first test is slower than the rest, as first tests are.
      for (int i = 0; i < 300; ++i) scenario.add_job(0, shape, i == 0, i == 0 ? 0.2 : each);
      const Simulation run(scenario);
      EXPECT_EQ(std::ranges::is_sorted(run.starts), !is_split) << batched << each;
      EXPECT_LT(run.now, 20) << batched << each;
    }
  }
}

TEST(Scheduler, SlowTestsAfterManyQuickOnesAreShared) {
  for (const int slow : {1, 8}) {
    Scenario scenario = one_lane(1, 8);
    scenario.lanes[0].early_slots = 1;
    scenario.startup = 3;
    scenario.tick = 0.25;
    const auto shape = shape_on(1, 1);
    for (int i = 0; i < 2008; ++i)
      scenario.add_job(0, shape, i % 100 == 0, i >= 2000 && i < 2000 + slow ? 14 : 1e-4);
    const Simulation run(scenario);
    EXPECT_EQ(std::ranges::is_sorted(run.starts), slow == 1);
    EXPECT_LT(run.now, 50) << slow;
  }
}

// History has a millisecond for each test. Since then a kernel has been edited, and is compiled again.
TEST(Scheduler, AFileThatIsMuchSlowerThanItsHistoryIsShared) {
  const auto run_with = [](const std::function<double(int)>& seconds_of) {
    Scenario scenario = one_lane(1, 4);
    scenario.lanes[0].warmup = 1;
    scenario.startup = 3;
    scenario.tick = 0.25;
    const auto shape = shape_on(1, 1);
    for (int i = 0; i < 64; ++i) scenario.add_job(0, shape, i == 0, seconds_of(i)).seconds = 1e-3;
    const Simulation run(scenario);
    return std::pair(std::ranges::is_sorted(run.starts), run.now);
  };
  EXPECT_LT(run_with([](int) { return 0.5; }).second, 16);  // 35 s in one worker
  EXPECT_LT(run_with([](int i) { return i % 4 == 0 ? 2 : 1e-3; }).second, 20);
  EXPECT_TRUE(run_with([](int i) { return i == 1 ? 30 : 1e-3; }).first);
  EXPECT_TRUE(run_with([](int i) { return i < 4 ? 0.4 : 1e-3; }).first);
}

TEST(Scheduler, AHeldBackLaneKeepsItsWorkerUnlessAnotherLaneCanUseItsPlace) {
  // By the number of slots and of the first lane's tests.
  for (const auto& [slots, tests, end] :
       {std::tuple(2U, 1, 10 + 30 + 1), {1U, 1, 3 * 10 + 30 + 1}, {2U, 8, 175}}) {
    Scenario scenario = one_lane(1, slots);
    scenario.lanes[0].early_slots = 1;
    scenario.lanes.push_back(scenario.lanes[0]);
    scenario.follows = {{1, 0}};
    scenario.startup = 10;
    for (int i = 0; i < tests; ++i) scenario.add_job(0, shape_on(1, 1), true, 30).seconds = 30;
    scenario.add_job(1, shape_on(1, 1), true, 1);
    const Simulation run(scenario);
    EXPECT_EQ(run.violations, std::vector<std::string>());
    EXPECT_LE(run.now, end) << slots << tests;
  }
}

// As racecheck's lane does, the slow one gives its first result after the other has filled the GPU.
TEST(Scheduler, ALanesSlotsStartWhileTheOthersOnItsGpuAreEnding) {
  Scenario scenario = one_lane(1, 16);
  scenario.capacity.slots_per_device = 8;
  scenario.lanes[0].early_slots = 7;
  scenario.lanes.push_back(scenario.lanes[0]);
  scenario.lanes[1].early_slots = 1;
  scenario.startup = 16;
  scenario.tick = 0.25;
  const auto shape = shape_on(1, 1);
  for (int i = 0; i < 700; ++i) scenario.add_job(0, shape, i % 25 == 0, 0.5);
  for (int i = 0; i < 200; ++i) scenario.add_job(1, shape, i % 25 == 0, 2);
  const Simulation run(scenario);
  EXPECT_EQ(run.violations, std::vector<std::string>());
  EXPECT_LT(run.now, 16 + (350 + 400) / 8.0 + 5);  // one start, and 8 busy slots
}

TEST(Scheduler, ALaneLeavesTheSlotsThatItCannotUseToOthers) {
  Scenario scenario = one_lane(1, 8);
  scenario.lanes[0].early_slots = 1;
  scenario.lanes.push_back(scenario.lanes[0]);
  scenario.lanes[0].most_useful_slots = 2;
  for (const LaneId lane : {0, 1}) {
    for (int test = 0; test < 12; ++test) scenario.add_job(lane, shape_on(1, 1), true, 10).seconds = 10;
  }
  const Simulation run(scenario);
  EXPECT_EQ(run.violations, std::vector<std::string>());
  EXPECT_EQ(run.now, 60);
  EXPECT_EQ(*std::max_element(run.starts.begin() + 12, run.starts.end()), std::vector<double>{10});
}

TEST(Scheduler, AJobThatComesBackFromAProbeRunsInEarnest) {
  for (JobId job = 0; job < 25; ++job) {
    Scenario scenario = one_lane(1, 2, true);
    scenario.lanes[0].warmup = 1;  // so a batch is worth filling
    const auto shape = shape_on(1, 1);
    for (int i = 0; i < 25; ++i) scenario.add_job(0, shape, i == 0, 1e-4);
    scenario.returning = {job};
    const Simulation run(scenario);
    EXPECT_EQ(run.violations, std::vector<std::string>());
    EXPECT_TRUE(std::ranges::all_of(run.starts, [](const auto& starts) { return starts.size() == 1; }))
        << job;
  }
}

TEST(Scheduler, ATrialRunsBesideTheRemainingWorkAndAddsLittleToTheRun) {
  Scenario scenario = one_lane(1, 4);
  scenario.startup = 3;
  const auto shape = shape_on(1, 1);
  for (int i = 0; i < 400; ++i) scenario.add_job(0, shape, i % 10 == 0, 0.2).seconds = 0.2;
  const double green = Simulation(scenario).now;
  for (const JobId failure : {15U, 140U, 222U, 395U}) {
    scenario.trials.push_back({Purpose::alone, WorkerNeed::clean, {failure}, 1});
    scenario.trials.push_back({Purpose::fresh, WorkerNeed::unforked, {failure}, 1});
  }
  const Simulation red(scenario);
  EXPECT_EQ(red.trials_run, 8U);
  EXPECT_LT(red.now, 1.1 * green);
}

TEST(Scheduler, ABusySlotThatAsksForWorkBreaksAnInvariant) {
  Scenario scenario = one_lane(1, 1);
  scenario.add_job(0, shape_on(1, 1), true, 1);
  Scheduler scheduler(scenario.jobs, scenario.capacity);
  scheduler.add_lane(scenario.lanes[0]);
  const SlotId slot = scheduler.next_start(0).value_or(SlotStart{}).slot;
  scheduler.listed(0);
  scheduler.add(Sequence{0});
  ASSERT_TRUE(std::holds_alternative<Assignment>(scheduler.next(slot, {}, 0)));
  EXPECT_THROW(scheduler.next(slot, {}, 0), BrokenInvariant);
}

TEST(Scheduler, QuickWorkDoesNotPayForASecondSlot) {
  Scenario scenario = one_lane(1, 8);
  scenario.lanes[0].early_slots = 1;
  scenario.startup = 6;
  const auto shape = shape_on(1, 1);
  for (int i = 0; i < 128; ++i) scenario.add_job(0, shape, i % 16 == 0, 1.0 / 128);
  EXPECT_EQ(Simulation(scenario).now, 7);
}

}  // namespace
}  // namespace testbay
