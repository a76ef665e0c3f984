// The hooks that allocate and free, and those that describe an allocation.
#include <map>
#include <mutex>
#include <optional>

#include "core/spacing.hpp"
#include "cuda/hook.hpp"

namespace testbay::guard::cuda {
namespace {

using Verdict = Checker::Verdict;

void unreserve(Address start, std::uint64_t size) { call<"cuMemAddressFree">(start, size); }

// compute-sanitizer would report a call that fails.
bool reserve_at(Address wanted, std::uint64_t size) {
  int can_map = 0;
  int device = 0;
  Address start = 0;
  call<"cuCtxGetDevice">(&device);
  call<"cuDeviceGetAttribute">(&can_map, attribute::maps_memory, device);
  if (can_map != 0) call<"cuMemAddressReserve">(&start, size, std::size_t{0}, wanted, 0ULL);
  if (start != 0 && start != wanted) unreserve(start, size);
  return start == wanted;
}

Spacing& spacing() {
  static Spacing& one = *new Spacing(reserve_at, unreserve);
  return one;
}

// The GPUs of the program's own pools. Empty for one that can be shared, or is on the host.
struct Pools {
  std::mutex mutex;
  std::map<Handle, std::optional<int>> devices;
  bool any_has_peers = false;
};

Pools& pools() {
  static Pools& one = *new Pools;
  return one;
}

// Whether the call is in a capture, and a framework's memory pool would have served it without the driver.
bool stands_in_for_pool() {
  return process().checker.is_capturing() && process().settings.pools_are_off &&
         is_called_from({"libc10_cuda", "/cupy", "xla_cuda"});
}

// In most modes of capture, allocating or freeing is an error that ends the capture. This provokes it.
Status offend_capture() {
  Address address = 0;
  const Status result = call<"cuMemAlloc_v2">(&address, std::size_t{1});
  if (result == status::ok) call<"cuMemFree_v2">(address);
  return result;
}

Status allocate_in_driver(Address* address, std::size_t size) {
  Process& guard = process();
  if (!guard.settings.is_beside_sanitizer) return call<"cuMemAlloc_v2">(address, size);
  Status result = status::ok;
  spacing().around(
      size, [&] { return (result = call<"cuMemAlloc_v2">(address, size)) == status::ok ? *address : 0; });
  if (result == status::ok) guard.padding.add(*address, size);
  static std::once_flag first;
  if (!guard.settings.is_traced) std::call_once(first, [&] { guard.log.event("allocates"); });
  if (result == status::ok && guard.settings.is_traced && !guard.settings.log.empty())
    guard.log.made({.address = *address, .size = size, .made_at = Stack::here()});
  return result;
}

// Returns nothing if the memory is not guard's.
std::optional<Status> free_guarded(Address address) {
  process().padding.forget(address);
  const Verdict verdict = process().is_checking() ? process().checker.free(address) : Verdict::not_ours;
  if (verdict == Verdict::not_ours) return std::nullopt;
  return verdict == Verdict::valid ? status::ok : status::invalid_value;
}

Status after_drivers_free(Status result) {
  if (result == status::invalid_value && process().is_checking()) process().checker.report_foreign_free();
  return backend().notice(result);
}

Status free_now(Address address) {
  if (const auto result = free_guarded(address)) return *result;
  const Status result = call<"cuMemFree_v2">(address);
  if (result == status::ok) spacing().forget(address);
  return after_drivers_free(result);
}

Status count_unguarded(Status result, const char* reason) {
  if (process().is_recording()) process().recorder.note_use();
  if (result == status::ok && process().is_checking()) {
    backend().use_context();
    process().checker.count_unguarded(reason);
  }
  return backend().notice(result);
}

bool allocate_guarded(Address* address, std::size_t size) {
  const Address guarded =
      process().is_checking() && address != nullptr && size > 0 ? backend().allocate(size) : 0;
  if (guarded == 0) return false;
  if (process().is_recording()) process().recorder.note_use();
  *address = guarded;
  return true;
}

Status allocate(Address* address, std::size_t size) {
  Process& guard = process();
  for (const Address unclaimed : guard.graph_memory.take_unclaimed()) free_now(unclaimed);
  const bool is_for_graph = stands_in_for_pool();
  if (!is_for_graph && guard.is_checking() && guard.checker.is_capturing()) {
    if (const Status error = offend_capture()) return error;
  }
  std::optional<Relaxed> relaxed;
  if (is_for_graph) relaxed.emplace();
  const Status result = allocate_guarded(address, size) ? status::ok
                                                        : count_unguarded(allocate_in_driver(address, size),
                                                                          "could not be mapped by guard");
  if (result == status::ok && is_for_graph) guard.graph_memory.keep(*address);
  return result;
}

bool can_stand_in_for(std::optional<Handle> pool, Handle stream) {
  if (!process().is_checking() || process().checker.is_capturing()) return false;
  Handle context = nullptr;
  if (call<"cuStreamGetCtx">(stream, &context) != status::ok || context != current_context()) return false;
  int device = 0;
  Handle usual = nullptr;
  call<"cuCtxGetDevice">(&device);
  call<"cuDeviceGetDefaultMemPool">(&usual, device);
  if (!pool) call<"cuDeviceGetMemPool">(&pool.emplace(), device);
  const std::lock_guard lock(pools().mutex);
  return !pools().any_has_peers && (pool == usual || pools().devices[*pool] == device);
}

// Guard frees after the work of all streams, which is later than any one stream would.
template <class InDriver>
Status allocate_in_stream(Address* address, std::size_t size, std::optional<Handle> pool, Handle stream,
                          const InDriver& in_driver) {
  if (can_stand_in_for(pool, stream) && allocate_guarded(address, size)) return status::ok;
  return size == 0 ? in_driver()
                   : count_unguarded(in_driver(),
                                     "belonged to a graph, or to a pool that is shared or on another GPU");
}

std::optional<Placement> placement_of(Address address) {
  return process().is_checking() ? process().checker.find(address) : std::nullopt;
}

// The driver would describe the mapping.
bool describe_pointer(const Placement& allocation, int attribute, void* value) {
  constexpr std::uint64_t beyond_drivers_ids = 1ULL << 62U;
  if (value == nullptr) return false;
  auto* number = static_cast<std::uint64_t*>(value);
  switch (attribute) {
    case pointer_attribute::context: *static_cast<Handle*>(value) = allocation.context; return true;
    case pointer_attribute::buffer_id: *number = beyond_drivers_ids + allocation.serial; return true;
    case pointer_attribute::has_legacy_ipc: *static_cast<unsigned char*>(value) = 1; return false;
    case pointer_attribute::range_start: *number = allocation.address; return true;
    case pointer_attribute::range_size: *number = allocation.size; return true;
    default: return false;
  }
}

}  // namespace

HOOK cuMemAlloc_v2(Address* address, std::size_t size) { return allocate(address, size); }

HOOK cuMemAllocPitch_v2(Address* address, std::size_t* pitch, std::size_t width, std::size_t height,
                        unsigned element) {
  const std::size_t row = round_up(width, 512);
  std::size_t size = 0;
  const bool is_valid = pitch != nullptr && (element == 4 || element == 8 || element == 16) &&
                        !__builtin_mul_overflow(row, height, &size);
  if (!is_valid || process().checker.is_capturing() || !allocate_guarded(address, size))
    return count_unguarded(call<"cuMemAllocPitch_v2">(address, pitch, width, height, element),
                           "could not be mapped by guard");
  *pitch = row;
  return status::ok;
}

HOOK cuMemFree_v2(Address address) {
  Process& guard = process();
  if (address != 0 && stands_in_for_pool()) guard.graph_memory.keep(address);
  if (guard.graph_memory.put_off_free(address)) return status::ok;
  if (guard.checker.is_capturing() && placement_of(address)) {
    if (const Status error = offend_capture()) return error;
  }
  return free_now(address);
}

#define ALLOCATE_IN_STREAM(name, null_stream)                                      \
  HOOK name(Address* address, std::size_t size, Handle stream) {                   \
    return allocate_in_stream(address, size, std::nullopt, stream,                 \
                              [&] { return call<#name>(address, size, stream); }); \
  }
BOTH_FORMS(ALLOCATE_IN_STREAM, cuMemAllocAsync, _ptsz)

#define ALLOCATE_FROM_POOL(name, null_stream)                                            \
  HOOK name(Address* address, std::size_t size, Handle pool, Handle stream) {            \
    return allocate_in_stream(address, size, pool, stream,                               \
                              [&] { return call<#name>(address, size, pool, stream); }); \
  }
BOTH_FORMS(ALLOCATE_FROM_POOL, cuMemAllocFromPoolAsync, _ptsz)

#define FREE_IN_STREAM(name, null_stream)                                     \
  HOOK name(Address address, Handle stream) {                                 \
    const auto result = free_guarded(address);                                \
    return result ? *result : backend().notice(call<#name>(address, stream)); \
  }
BOTH_FORMS(FREE_IN_STREAM, cuMemFreeAsync, _ptsz)

HOOK cuMemPoolCreate(Handle* pool, const PoolProperties* properties) {
  const Status result = call<"cuMemPoolCreate">(pool, properties);
  if (result != status::ok) return result;
  const bool is_plain =
      properties->type == 1 && properties->handle_types == 0 && properties->location.type == on_device;
  const std::lock_guard lock(pools().mutex);
  pools().devices[*pool] = is_plain ? std::optional(properties->location.id) : std::nullopt;
  return result;
}

HOOK cuMemPoolSetAccess(Handle pool, const AccessRights* rights, std::size_t count) {
  const Status result = call<"cuMemPoolSetAccess">(pool, rights, count);
  int devices = 0;
  call<"cuDeviceGetCount">(&devices);
  const std::lock_guard lock(pools().mutex);
  pools().any_has_peers = devices != 1;
  return result;
}

HOOK cuMemAllocManaged(Address* address, std::size_t size, unsigned flags) {
  return count_unguarded(call<"cuMemAllocManaged">(address, size, flags), "of managed memory had no guard");
}

HOOK cuMemMap(Address start, std::size_t size, std::size_t offset, std::uint64_t handle,
              std::uint64_t flags) {
  const Status result = call<"cuMemMap">(start, size, offset, handle, flags);
  if (is_called_from({"libnccl"})) return result;  // its buffers are its own affair
  return count_unguarded(result, "that the program mapped itself had no guard");
}

HOOK cuMemGetInfo_v2(std::size_t* free, std::size_t* total) {
  const Status result = call<"cuMemGetInfo_v2">(free, total);
  if (result == status::ok && free != nullptr && process().is_checking())
    *free += process().checker.overhead(current_context());
  return result;
}

HOOK cuMemGetAddressRange_v2(Address* start, std::size_t* size, Address address) {
  const auto allocation = placement_of(address);
  if (!allocation) return call<"cuMemGetAddressRange_v2">(start, size, address);
  if (start != nullptr) *start = allocation->address;
  if (size != nullptr) *size = allocation->size;
  return status::ok;
}

HOOK cuPointerGetAttribute(void* value, int attribute, Address address) {
  const Status result = call<"cuPointerGetAttribute">(value, attribute, address);
  const auto allocation = placement_of(address);
  return allocation && describe_pointer(*allocation, attribute, value) ? status::ok : result;
}

HOOK cuPointerGetAttributes(unsigned count, const int* attributes, void** values, Address address) {
  const Status result = call<"cuPointerGetAttributes">(count, attributes, values, address);
  const auto allocation = result == status::ok ? placement_of(address) : std::nullopt;
  for (unsigned i = 0; allocation && i < count; ++i) describe_pointer(*allocation, attributes[i], values[i]);
  return result;
}

// MPI libraries set this before they hand memory to a network card. A mapping cannot have it.
HOOK cuPointerSetAttribute(const void* value, int attribute, Address address) {
  const auto allocation = attribute == pointer_attribute::sync_memops ? placement_of(address) : std::nullopt;
  if (!allocation) return call<"cuPointerSetAttribute">(value, attribute, address);
  if (!process().checker.is_capturing()) process().checker.finish_work(allocation->context);
  return status::ok;
}

}  // namespace testbay::guard::cuda
