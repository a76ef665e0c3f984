// The hooks that look functions up, and that end contexts or open them to each other.
#include "cuda/hook.hpp"

namespace testbay::guard::cuda {
namespace {

// Mappings outlive their context, but the allocations that they stand for do not.
template <class InDriver>
Status end_primary_context(int device, bool may_be_last, const InDriver& in_driver) {
  Handle context = process().is_checking() ? primary_context(device) : nullptr;
  if (context != nullptr && may_be_last) process().check();
  if (may_be_last) process().padding.forget_all();
  const Status result = in_driver();
  if (context != nullptr && primary_context(device) == nullptr) backend().forget(context);
  return result;
}

}  // namespace

HOOK cuGetProcAddress(const char* name, void** function, int version, std::uint64_t flags) {
  const Status result = call<"cuGetProcAddress">(name, function, version, flags);
  if (result == status::ok && *function != nullptr)
    *function = hook_for(*function, __builtin_return_address(0));
  return result;
}

HOOK cuGetProcAddress_v2(const char* name, void** function, int version, std::uint64_t flags, int* outcome) {
  const Status result = call<"cuGetProcAddress_v2">(name, function, version, flags, outcome);
  if (result == status::ok && *function != nullptr)
    *function = hook_for(*function, __builtin_return_address(0));
  return result;
}

HOOK cuInit(unsigned flags) {
  backend().note_lookup("cuInit");
  return call<"cuInit">(flags);
}

HOOK cuDevicePrimaryCtxRetain(Handle* context, int device) {
  const Status result = call<"cuDevicePrimaryCtxRetain">(context, device);
  if (result == status::ok) backend().count_references(device, 1);
  return result;
}

#define RELEASE(name)                                                               \
  HOOK name(int device) {                                                           \
    return end_primary_context(device, backend().count_references(device, -1) <= 0, \
                               [&] { return call<#name>(device); });                \
  }
RELEASE(cuDevicePrimaryCtxRelease)
RELEASE(cuDevicePrimaryCtxRelease_v2)

#define RESET(name)                                                                \
  HOOK name(int device) {                                                          \
    return end_primary_context(device, true, [&] { return call<#name>(device); }); \
  }
RESET(cuDevicePrimaryCtxReset)
RESET(cuDevicePrimaryCtxReset_v2)

HOOK cuCtxDestroy_v2(Handle context) {
  process().check();
  process().padding.forget_all();
  const Status result = call<"cuCtxDestroy_v2">(context);
  if (result == status::ok) backend().forget(context);
  return result;
}

HOOK cuCtxFromGreenCtx(Handle* context, Handle green) {
  const Status result = call<"cuCtxFromGreenCtx">(context, green);
  if (result == status::ok) backend().contexts.mark_green(*context);
  return result;
}

HOOK cuCtxEnablePeerAccess(Handle peer, unsigned flags) {
  const Status result = call<"cuCtxEnablePeerAccess">(peer, flags);
  int device = 0;
  if (result == status::ok && process().is_checking() && call<"cuCtxGetDevice">(&device) == status::ok) {
    backend().use_context();
    backend().admit_peer(peer, device);
  }
  return result;
}

}  // namespace testbay::guard::cuda
