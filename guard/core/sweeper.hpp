// Checks canaries and poisons freed memory, in batches that run on the GPU behind the program's own work.
//
// Batches are numbered from 1, and end in that order. The caller holds `mutex`, which is released while the
// host waits: the GPU may itself be waiting for a launch that another thread has yet to make.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "core/regions.hpp"

namespace testbay::guard {

// Bytes that have been written, but are in no live allocation.
struct StrayWrite {
  const Allocation& allocation;  // of their cell
  Address first;
  Address end;
};

class Sweeper {
 public:
  using Sink = std::function<void(const StrayWrite&)>;

  Sweeper(Gpu& gpu, std::mutex& mutex, Sink sink) : gpu_(gpu), mutex_(mutex), sink_(std::move(sink)) {}

  // These three add to the next batch, and set the cell's `batch`. None of them waits.
  void check_canaries(Cell& cell);
  void poison(Cell& cell);
  void check_poison(Cell& cell);
  void submit();

  bool has_ended(std::uint64_t batch);
  void wait_for(std::uint64_t batch);
  void wait_for_all() { wait_for(last_batch_); }
  // Makes the program's later work wait for the batch, without the host's waiting if the GPU can do that.
  void order_after(std::uint64_t batch);

 private:
  struct Batch {
    std::vector<Sweep> sweeps;
    std::vector<std::shared_ptr<const Allocation>> owners;
  };

  void add(Cell& cell, Address start, Address end, bool checks);
  void launch_queued();
  void take_oldest();
  static unsigned ticket_of(std::uint64_t batch) { return batch % most_tickets; }

  Gpu& gpu_;
  std::mutex& mutex_;
  Sink sink_;
  std::deque<Batch> batches_;  // those after `ended_`
  std::uint64_t ended_ = 0;
  std::uint64_t launched_ = 0;
  std::uint64_t last_batch_ = 0;
  std::uint64_t ordered_ = 0;
};

}  // namespace testbay::guard
