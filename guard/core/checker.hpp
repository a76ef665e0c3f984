// Checks one process. A vendor's back end tells it of the program's calls, from any thread.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>

#include "core/faults.hpp"
#include "core/fresh_memory.hpp"
#include "core/heap.hpp"

namespace testbay::guard {

using ContextId = void*;

// A live allocation, and the mapping that holds it.
struct Placement {
  ContextId context;
  Gpu* gpu;
  Address address;
  std::uint64_t size;
  std::uint64_t serial;
  Address mapping;
  std::uint64_t mapping_bytes;
};

// In a traced run, the launch that has just been waited for.
struct Launch {
  std::string kernel;
  std::span<const Address> pointers;  // whatever among its arguments may be one
  Stack stack;
};

class Checker {
 public:
  // Returns null for a context that cannot map memory.
  using GpuMaker = std::function<std::unique_ptr<Gpu>()>;

  Checker(Settings settings, const Log& log) : settings_(std::move(settings)), log_(log) {}

  // Returns 0 if the driver has to make it. `make_gpu` is called for a context's first allocation.
  Address allocate(ContextId context, std::uint64_t size, const GpuMaker& make_gpu);
  void count_unguarded(const char* reason);
  void raise_alignment(std::uint64_t alignment);

  enum class Verdict { not_ours, valid, invalid };
  Verdict free(Address address);
  // The driver has refused to free it.
  void report_foreign_free();
  Verdict access(Access access, Address start, std::uint64_t bytes);
  std::optional<Placement> find(Address address);
  // Even if that has been freed, or the address is in the gap beside it. Null if the address is not guard's.
  std::shared_ptr<Allocation> nearest(Address address);
  // Of that allocation.
  ContextId context_of(Address address);

  void before_launch(std::span<const Address> pointers);
  void after_launch(const Launch& launch);
  // An invalid access has killed a context. `launch` is null unless it is known to be the one at fault.
  void report_fault(const std::optional<PageFault>& fault, const Launch* launch);
  // The same, from a thread that the driver waits for. It gives up if another thread keeps the lock, since
  // that one may be waiting for the dead GPU.
  void try_to_report_fault(const PageFault& fault, const Launch* launch);

  // Call the first before the driver begins a capture, and the second once that has ended or failed.
  void begin_capture();
  void end_capture();
  bool is_capturing() const { return captures_ > 0; }

  bool has_findings() const { return findings_ > 0; }
  // Checks every canary, and reports what has not been guarded since the last call.
  void check();
  // The context has been destroyed, and its allocations with it.
  void forget(ContextId context);
  // Waits until others than the context's own streams may use its fresh allocations.
  void finish_work(ContextId context);
  Usage usage(ContextId context, bool resets_peak);
  std::uint64_t overhead(ContextId context);

 private:
  struct Found {
    ContextId context = nullptr;
    Heap* heap = nullptr;
    Cell* cell = nullptr;
    explicit operator bool() const { return cell != nullptr && cell->allocation; }
  };

  Found look_up(Address address);
  Heap* existing_heap(ContextId context);
  std::vector<std::shared_ptr<Heap>> all_heaps() const;
  Stack stack() const { return settings_.is_traced ? Stack::here() : Stack(); }
  void report(Finding finding, const Launch* launch);
  void report_page_fault(const PageFault& fault, const Launch* launch);

  Settings settings_;
  const Log& log_;
  std::mutex mutex_;
  std::map<ContextId, std::shared_ptr<Heap>> heaps_;
  std::map<std::string, std::uint64_t> unguarded_;
  FreshMemory fresh_;
  const Launch* launch_ = nullptr;  // whose arguments' canaries are being checked
  std::atomic<unsigned> captures_ = 0;
  std::uint64_t allocations_ = 0;
  std::atomic<unsigned> findings_ = 0;
  bool has_news_ = false;  // since the last check
  bool is_dead_ = false;
};

}  // namespace testbay::guard
