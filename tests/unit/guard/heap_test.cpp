#include "core/heap.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "core/faults.hpp"
#include "core/graph_memory.hpp"
#include "host_gpu.hpp"

namespace testbay::guard {
namespace {

struct HostHeap {
  explicit HostHeap(std::uint64_t memory = 64 * mib)
      : gpu(*new HostGpu(memory)),
        heap(std::unique_ptr<Gpu>(&gpu), settings, mutex,
             [this](const StrayWrite& write) { messages.push_back(describe(write).message); }) {}

  Cell& allocate(std::uint64_t size) { return *heap.allocate({.size = size}); }
  void write(Address start, std::uint64_t bytes, int value = 1) {
    gpu.submit([=] { std::memset(std::bit_cast<void*>(start), value, bytes); });
  }

  std::mutex mutex;
  std::lock_guard<std::mutex> lock{mutex};
  Settings settings;
  HostGpu& gpu;
  std::vector<std::string> messages;
  Heap heap;
};

using Messages = std::vector<std::string>;

TEST(GuardHeap, AnAllocationEndsAtAnUnmappedPageAndHoldsNaNs) {
  HostHeap host;
  const Address start = host.allocate(400).allocation->address;
  EXPECT_EQ(start % 16, 0U);
  EXPECT_TRUE(host.gpu.is_mapped(start + 399));
  EXPECT_FALSE(host.gpu.is_mapped(start + 400));
  EXPECT_TRUE(std::isnan(*std::bit_cast<float*>(start)) && std::isnan(*std::bit_cast<double*>(start)));
  for (const Address wild : {start - 8 * gib, start + 15 * gib})
    EXPECT_EQ(host.heap.find(wild)->allocation->address, start);
}

TEST(GuardHeap, CanariesAreCheckedOnceWhetherItIsLiveFreedOrInASlab) {
  for (const std::uint64_t budget : {gib, std::uint64_t{0}}) {
    HostHeap host;
    host.settings.budget = budget;
    Cell& freed = host.allocate(404);
    host.write(freed.allocation->address - 8, 4);
    host.heap.free(freed, {});
    host.write(host.allocate(404).allocation->address, 405);
    host.heap.check_all();
    host.heap.check_all();
    EXPECT_EQ(host.messages, (Messages{"invalid write, just past a 404-byte allocation",
                                       "invalid write, 8 bytes before a 404-byte allocation"}));
  }
}

TEST(GuardHeap, FreedMemoryIsPoisonedAndALaterWriteShows) {
  HostHeap host;
  Cell& cell = host.allocate(400);
  const Address start = cell.allocation->address;
  host.write(start, 400);
  host.heap.free(cell, {});
  host.heap.check_all();
  EXPECT_TRUE(std::isnan(*std::bit_cast<float*>(start)));
  EXPECT_NE(host.allocate(400).allocation->address, start);
  host.write(start + 8, 1);
  host.heap.check_all();
  EXPECT_EQ(host.messages, Messages{"invalid write to a freed 400-byte allocation"});
}

TEST(GuardHeap, ATrapUnmapsFreedMemoryOnlyAfterItsEarlierUse) {
  HostHeap host;
  Cell& cell = host.allocate(400);
  const Address start = cell.allocation->address;
  host.write(start, 400);  // it would crash if it ran after the trap
  host.heap.free(cell, {});
  host.heap.trap(start);
  host.gpu.run_program();
  EXPECT_FALSE(host.gpu.is_mapped(start));
  EXPECT_EQ(describe(PageFault{start / 4096 * 4096, false}, host.heap.find(start)->allocation.get()).message,
            "invalid read of a freed 400-byte allocation");
}

TEST(GuardHeap, WhereNothingCanBeMappedEvenWholePagesHaveCanariesOnBothSides) {
  HostHeap host;
  host.gpu.can_map = false;
  host.write(host.allocate(HostGpu::page).allocation->address, HostGpu::page + 1);
  host.heap.check_all();
  host.write(host.allocate(HostGpu::page).allocation->address - 8, 4);
  host.heap.check_all();
  EXPECT_EQ(host.messages, (Messages{"invalid write, just past a 16384-byte allocation",
                                     "invalid write, 8 bytes before a 16384-byte allocation"}));
}

TEST(GuardHeap, WhereNothingCanBeMappedATrapHasAllOfTheFreedMemoryChecked) {
  HostHeap host;
  host.gpu.can_map = false;
  Cell& cell = host.allocate(mib);
  const Address start = cell.allocation->address;
  host.heap.free(cell, {});
  host.heap.trap(start);
  host.write(start + mib - 1, 1);
  host.heap.check_all();
  EXPECT_EQ(host.messages, Messages{"invalid write to a freed 1048576-byte allocation"});
}

TEST(GuardHeap, ALoopOfSmallAllocationsNeverWaitsForTheGpuAndStaysSmall) {
  HostHeap host(gib);
  for (int i = 0; i < 1000; ++i) {
    Cell& cell = host.allocate(16);
    host.write(cell.allocation->address, 16);
    host.heap.free(cell, {});
  }
  EXPECT_EQ(host.gpu.host_waits, 0U);
  EXPECT_LE(host.gpu.mapped, 160 * HostGpu::page);
}

TEST(GuardHeap, BeyondTheBudgetSmallAllocationsShareSlabs) {
  HostHeap host;
  host.settings.budget = 10 * HostGpu::page;
  for (int i = 0; i < 2000; ++i) ASSERT_EQ(host.allocate(100).region->is_slab(), i >= 10);
  EXPECT_LE(host.gpu.mapped, host.settings.budget + 2000 * 512 + HostGpu::page);
}

TEST(GuardHeap, ItGivesBackWhatItHoldsBeforeItRunsOutOfMemory) {
  HostHeap host(mib);
  host.heap.free(host.allocate(1), {});
  EXPECT_NE(host.heap.allocate({.size = mib}), nullptr);
  EXPECT_EQ(host.heap.allocate({.size = 1}), nullptr);
}

// The sweeps and the program's work run as late or as early as their order allows.
TEST(GuardHeap, ACorrectProgramKeepsItsDataAndEachPlantedWriteIsFound) {
  for (unsigned seed = 0; seed < 16; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    HostHeap host(4 * mib);
    host.settings.budget = seed % 3 * 4 * HostGpu::page;
    host.gpu.can_order = seed % 2 == 0;
    host.gpu.can_map = seed < 12;
    std::vector<Cell*> live;
    std::size_t planted = 0;
    std::size_t wrong_bytes = 0;
    for (int step = 0; step < 600; ++step) {
      if (random() % 40 == 0) random() % 2 == 0 ? host.gpu.run_sweeps() : host.gpu.run_program();
      if (random() % 200 == 0) host.heap.check_all();
      if (live.size() < 1 + random() % 20) {
        const Allocation made =
            *live.emplace_back(&host.allocate(1 + random() % (8U << random() % 13)))->allocation;
        host.gpu.submit(
            [&, made] { wrong_bytes += *std::bit_cast<unsigned char*>(made.address) < 0xC0 ? 1 : 0; });
        host.write(made.address, made.size, static_cast<int>(made.size % 100));
        if (made.size % HostGpu::page < HostGpu::page - 16 && made.size % 37 == 1) {
          host.write(made.address - 1, 1);
          ++planted;
        }
        continue;
      }
      std::swap(live[random() % live.size()], live.back());
      host.gpu.submit([&, made = *live.back()->allocation] {
        wrong_bytes += std::bit_cast<unsigned char*>(made.address)[made.size - 1] == made.size % 100 ? 0 : 1;
      });
      host.heap.free(*live.back(), {});
      live.pop_back();
    }
    host.heap.check_all();
    host.gpu.run_program();
    EXPECT_EQ(wrong_bytes, 0U);
    EXPECT_EQ(host.messages.size(), planted);
  }
}

TEST(GuardFaults, AFaultIsPlacedByItsPage) {
  const Allocation allocation{.address = 16 * gib - 512, .size = 504};
  const auto message = [&](Address page) { return describe(PageFault{page, true}, &allocation).message; };
  EXPECT_EQ(message(16 * gib), "invalid write, just past a 504-byte allocation");
  EXPECT_EQ(message(16 * gib + 8 * kib), "invalid write, about 8 KiB past a 504-byte allocation");
  EXPECT_EQ(message(8 * gib), "invalid write, about 8 GiB before a 504-byte allocation");
  EXPECT_EQ(describe(PageFault{0, false}, nullptr).kind, "invalid-read");
}

TEST(GuardFaults, ARangeMayReachTheEndAndItsLengthCannotWrapRound) {
  const Allocation allocation{.address = 1000, .size = 100};
  EXPECT_FALSE(check_range(Access::fill, 1050, 50, allocation));
  EXPECT_EQ(check_range(Access::fill, 1050, 51, allocation)->message,
            "invalid fill of a 100-byte allocation: it ends 1 byte too late");
  EXPECT_TRUE(check_range(Access::fill, 999, 2, allocation));
  EXPECT_TRUE(check_range(Access::fill, 1050, UINT64_MAX, allocation));
}

TEST(GuardGraphMemory, MemoryIsFreedOnlyWhenEveryGraphThatUsesItHasGone) {
  GraphMemory memory;
  std::array<GraphMemory::Claim, 2> graphs;
  for (GraphMemory::Claim& graph : graphs) {
    memory.begin_capture();
    memory.keep(7);
    graph = memory.end_capture();
  }
  EXPECT_FALSE(memory.put_off_free(8));
  EXPECT_TRUE(memory.put_off_free(7));
  for (GraphMemory::Claim& graph : graphs) {
    EXPECT_TRUE(memory.take_unclaimed().empty());
    graph = nullptr;
  }
  EXPECT_EQ(memory.take_unclaimed(), std::vector<Address>{7});
}

}  // namespace
}  // namespace testbay::guard
