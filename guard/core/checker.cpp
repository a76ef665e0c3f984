#include "core/checker.hpp"

#include <algorithm>
#include <thread>
#include <utility>

namespace testbay::guard {
namespace {

// A worker ends with the test of its first finding, so the rest would only repeat it.
constexpr unsigned most_findings = 100;

}  // namespace

Address Checker::allocate(ContextId context, std::uint64_t size, const GpuMaker& make_gpu) {
  Stack made_at = stack();
  const std::lock_guard lock(mutex_);
  if (is_dead_) return 0;
  const auto [entry, is_new] = heaps_.try_emplace(context);
  if (auto gpu = is_new ? make_gpu() : nullptr) {
    const auto sink = [this](const StrayWrite& write) { report(describe(write), launch_); };
    entry->second = std::make_shared<Heap>(std::move(gpu), settings_, mutex_, sink);
    entry->second->set_capturing(captures_ > 0);
  }
  if (!entry->second) return 0;
  const Cell* cell =
      entry->second->allocate({.size = size, .serial = ++allocations_, .made_at = std::move(made_at)});
  if (cell == nullptr) return 0;
  if (!cell->region->ends_at_gap()) {
    const char* reason = entry->second->gpu().why_it_cannot_map();
    ++unguarded_[std::string("had only canaries, since ") +
                 (reason == nullptr ? "guard's memory budget was used up" : reason)];
  }
  has_news_ = true;
  return cell->allocation->address;
}

void Checker::count_unguarded(const char* reason) {
  const std::lock_guard lock(mutex_);
  ++unguarded_[reason];
}

void Checker::raise_alignment(std::uint64_t alignment) {
  const std::lock_guard lock(mutex_);
  settings_.alignment = std::max(settings_.alignment, alignment);
}

Checker::Found Checker::look_up(Address address) {
  for (const auto& [context, heap] : heaps_) {
    if (Cell* cell = heap ? heap->find(address) : nullptr) return {context, heap.get(), cell};
  }
  return {};
}

Checker::Verdict Checker::free(Address address) {
  Stack freed_at = stack();
  const std::lock_guard lock(mutex_);
  const Found found = look_up(address);
  if (!found) return Verdict::not_ours;
  if (auto finding = check_free(address, *found.cell->allocation)) {
    finding->called_at = std::move(freed_at);
    report(std::move(*finding), nullptr);
    return Verdict::invalid;
  }
  has_news_ = true;
  fresh_.forget(*found.cell->allocation);
  found.heap->free(*found.cell, std::move(freed_at));
  return Verdict::valid;
}

void Checker::report_foreign_free() {
  Finding finding{"invalid-free", "invalid free, of an address that is in no allocation", nullptr, "",
                  stack()};
  const std::lock_guard lock(mutex_);
  if (!is_dead_) report(std::move(finding), nullptr);
}

Checker::Verdict Checker::access(Access access, Address start, std::uint64_t bytes) {
  Stack called_at = stack();
  const std::lock_guard lock(mutex_);
  const Found found = bytes == 0 ? Found{} : look_up(start);
  if (!found) return Verdict::not_ours;
  const Allocation& allocation = *found.cell->allocation;
  if (auto finding = check_range(access, start, bytes, allocation)) {
    finding->called_at = std::move(called_at);
    report(std::move(*finding), nullptr);
    return Verdict::invalid;
  }
  if (!settings_.is_traced || captures_ > 0 || access == Access::copy_from) return Verdict::valid;
  if (access != Access::copy_to_host) {
    fresh_.before_copy_into(allocation, bytes);
  } else if (const auto suspect =
                 fresh_.before_copy_to_host({&found.heap->gpu(), found.cell}, start, bytes)) {
    log_.suspect(*suspect);
  }
  return Verdict::valid;
}

std::optional<Placement> Checker::find(Address address) {
  const std::lock_guard lock(mutex_);
  const Found found = look_up(address);
  if (!found || !found.cell->is_live()) return std::nullopt;
  const Allocation& allocation = *found.cell->allocation;
  if (address - allocation.address >= allocation.size) return std::nullopt;
  const Region& region = *found.cell->region;
  return Placement{found.context,     &found.heap->gpu(), allocation.address, allocation.size,
                   allocation.serial, region.start,       region.bytes};
}

std::shared_ptr<Allocation> Checker::nearest(Address address) {
  const std::lock_guard lock(mutex_);
  const Found found = look_up(address);
  return found ? found.cell->allocation : nullptr;
}

ContextId Checker::context_of(Address address) {
  const std::lock_guard lock(mutex_);
  return look_up(address).context;
}

// A stale pointer that the kernel never follows is no fault, so the kernel is left to fault by itself.
void Checker::before_launch(std::span<const Address> pointers) {
  const std::lock_guard lock(mutex_);
  has_news_ = true;
  for (const Address pointer : pointers) {
    if (const Found found = look_up(pointer); found && !found.cell->is_live()) found.heap->trap(pointer);
  }
}

void Checker::after_launch(const Launch& launch) {
  const std::lock_guard lock(mutex_);
  if (is_dead_ || captures_ > 0 || launch_ != nullptr) return;
  std::map<Heap*, std::vector<Cell*>> cells;
  std::vector<FreshMemory::Argument> arguments;
  for (const Address pointer : launch.pointers) {
    const Found found = look_up(pointer);
    if (!found || !found.cell->region->is_mapped || std::ranges::count(cells[found.heap], found.cell) > 0)
      continue;
    cells[found.heap].push_back(found.cell);
    if (found.cell->is_live()) arguments.push_back({&found.heap->gpu(), found.cell});
  }
  if (auto suspect = fresh_.after_launch(launch.kernel, arguments)) {
    if (suspect->kernel == launch.kernel) suspect->called_at = launch.stack;
    log_.suspect(*suspect);
  }
  launch_ = &launch;
  for (const auto& [heap, its_cells] : cells) heap->check(its_cells);
  if (arguments.empty()) {  // an older driver does not tell them, and a graph has none
    for (const auto& heap : all_heaps()) heap->check_all();
  }
  launch_ = nullptr;
}

void Checker::report_fault(const std::optional<PageFault>& fault, const Launch* launch) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(is_dead_, true)) return;
  if (fault) return report_page_fault(*fault, launch);
  Finding finding{"device-fault", "invalid access, at an address that the driver does not tell"};
  const char* lead = "; the kernel was given ";
  for (const Address pointer : launch == nullptr ? std::span<const Address>() : launch->pointers) {
    const Found found = look_up(pointer);
    if (!found) continue;
    finding.message += std::exchange(lead, " and ") + found.cell->allocation->describe();
    if (!found.cell->is_live()) finding.allocation = found.cell->allocation.get();
  }
  report(std::move(finding), launch);
}

void Checker::try_to_report_fault(const PageFault& fault, const Launch* launch) {
  std::unique_lock lock(mutex_, std::defer_lock);
  for (int tries = 0; tries < 1000 && !lock.try_lock(); ++tries)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  if (lock && !std::exchange(is_dead_, true)) report_page_fault(fault, launch);
}

void Checker::report_page_fault(const PageFault& fault, const Launch* launch) {
  const Found found = look_up(fault.page);
  report(describe(fault, found ? found.cell->allocation.get() : nullptr), launch);
}

void Checker::report(Finding finding, const Launch* launch) {
  if (launch != nullptr) finding.kernel = launch->kernel;
  if (launch != nullptr) finding.called_at = launch->stack;
  if (++findings_ <= most_findings) log_.finding(finding);
}

// A copy, since a heap releases the lock while it waits.
std::vector<std::shared_ptr<Heap>> Checker::all_heaps() const {
  std::vector<std::shared_ptr<Heap>> heaps;
  for (const auto& [context, heap] : heaps_) {
    if (heap) heaps.push_back(heap);
  }
  return heaps;
}

void Checker::begin_capture() {
  const std::lock_guard lock(mutex_);
  ++captures_;
  const auto heaps = all_heaps();
  for (const auto& heap : heaps) heap->set_capturing(true);
  for (const auto& heap : heaps) heap->finish_work();
}

void Checker::end_capture() {
  const std::lock_guard lock(mutex_);
  --captures_;
  for (const auto& heap : all_heaps()) heap->set_capturing(captures_ > 0);
}

void Checker::check() {
  const std::lock_guard lock(mutex_);
  if (captures_ > 0) {
    log_.error("a graph was still being captured, so guard could not check its canaries");
  } else if (std::exchange(has_news_, false) && !is_dead_) {
    for (const auto& heap : all_heaps()) heap->check_all();
  }
  for (const auto& [reason, count] : std::exchange(unguarded_, {})) log_.unguarded(count, reason);
}

void Checker::forget(ContextId context) {
  const std::lock_guard lock(mutex_);
  heaps_.erase(context);
}

Heap* Checker::existing_heap(ContextId context) {
  const auto found = heaps_.find(context);
  return found == heaps_.end() ? nullptr : found->second.get();
}

void Checker::finish_work(ContextId context) {
  const std::lock_guard lock(mutex_);
  if (Heap* heap = existing_heap(context)) heap->finish_work();
}

Usage Checker::usage(ContextId context, bool resets_peak) {
  const std::lock_guard lock(mutex_);
  Heap* heap = existing_heap(context);
  if (heap == nullptr) return {};
  if (resets_peak) heap->usage().peak = heap->usage().bytes;
  return heap->usage();
}

std::uint64_t Checker::overhead(ContextId context) {
  const std::lock_guard lock(mutex_);
  const Heap* heap = existing_heap(context);
  return heap == nullptr ? 0 : heap->overhead();
}

}  // namespace testbay::guard
