// Calls the driver itself, and not guard's hooks.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>

#include "cuda/api.hpp"

namespace testbay::guard::cuda {

template <std::size_t size>
struct Name {
  char text[size];
  constexpr Name(const char (&name)[size]) { std::copy_n(name, size, text); }
};

// The function that a call of this name would reach without guard. Null until the driver is loaded, and if
// that is too old to have it.
void* original(const char* name);

template <Name name>
void* function() {
  static std::atomic<void*> known;
  void* found = known.load(std::memory_order_relaxed);
  if (found == nullptr) known.store(found = original(name.text), std::memory_order_relaxed);
  return found;
}

// The arguments must have exactly the parameters' types.
template <Name name, class... Args>
Status call(Args... args) {
  void* found = function<name>();
  return found == nullptr ? status::not_found : reinterpret_cast<Status (*)(Args...)>(found)(args...);
}

// Null if the thread has none.
inline Handle current_context() {
  Handle context = nullptr;
  return call<"cuCtxGetCurrent">(&context) == status::ok ? context : nullptr;
}

// Null if it is not active.
inline Handle primary_context(int device) {
  unsigned flags = 0;
  int is_active = 0;
  Handle context = nullptr;
  call<"cuDevicePrimaryCtxGetState">(device, &flags, &is_active);
  if (is_active != 0 && call<"cuDevicePrimaryCtxRetain">(&context, device) == status::ok)
    call<"cuDevicePrimaryCtxRelease_v2">(device);
  return context;
}

// While it lives, this thread's calls do not break a graph capture that is under way.
class Relaxed {
 public:
  Relaxed() { call<"cuThreadExchangeStreamCaptureMode">(&mode_); }
  Relaxed(const Relaxed&) = delete;
  Relaxed& operator=(const Relaxed&) = delete;
  ~Relaxed() { call<"cuThreadExchangeStreamCaptureMode">(&mode_); }

 private:
  int mode_ = 2;
};

// Makes the context current, for guard's own calls. A profiler may call the driver from inside one of those,
// while guard holds its lock, so meanwhile this thread's hooks check nothing.
class InContext {
 public:
  explicit InContext(Handle context)
      : has_pushed_(current_context() != context && call<"cuCtxPushCurrent_v2">(context) == status::ok) {
    ++depth_;
  }
  InContext(const InContext&) = delete;
  InContext& operator=(const InContext&) = delete;
  ~InContext() {
    --depth_;
    Handle popped = nullptr;
    if (has_pushed_) call<"cuCtxPopCurrent_v2">(&popped);
  }

  static bool is_active() { return depth_ > 0; }

 private:
  static inline thread_local unsigned depth_ = 0;
  Relaxed relaxed_;
  bool has_pushed_;
};

}  // namespace testbay::guard::cuda
