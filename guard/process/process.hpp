// The library's state in one process, whatever its GPU, and its life: from loading to the last check.
#pragma once

#include <array>
#include <atomic>
#include <mutex>
#include <optional>

#include "core/checker.hpp"
#include "core/graph_memory.hpp"
#include "core/padding.hpp"
#include "core/recorder.hpp"

namespace testbay::guard {

// What the process as a whole needs of a vendor's part. None of these may start a driver.
class Backend {
 public:
  virtual ~Backend() = default;

  // Reports any fault that the wait brings to light.
  virtual void wait_for_gpu() = 0;
  virtual Usage usage(int device, bool resets_peak) = 0;
  // For a word that is in none of guard's allocations.
  virtual std::optional<Pointee> locate(Address /*word*/) { return std::nullopt; }
  // The program has asked for this function by name, and has got its hook.
  virtual void note_lookup(std::string_view /*function*/) {}
  // Reports an error if the driver has started without our hearing of it.
  virtual void check_hooks_were_used() {}
};

Backend& cuda_backend();
Backend& hip_backend();
inline std::array<Backend*, 2> backends() { return {&cuda_backend(), &hip_backend()}; }

// While one lives, this thread's hooks check nothing. A profiler, or the driver itself, may call a hook from
// inside one of guard's own calls, while guard holds its lock.
class Unhooked {
 public:
  Unhooked() { ++depth_; }
  Unhooked(const Unhooked&) = delete;
  Unhooked& operator=(const Unhooked&) = delete;
  ~Unhooked() { --depth_; }

  static bool is_active() { return depth_ > 0; }

 private:
  static inline thread_local unsigned depth_ = 0;
};

class Process {
 public:
  Process();

  // Whether the hooks check anything. They do not in a fork of a process that has used the GPU.
  bool is_checking() const { return !settings.is_beside_sanitizer && !is_forked_ && !Unhooked::is_active(); }
  bool is_recording() const {
    return !settings.record.empty() && !Unhooked::is_active() && !is_copy_of_recording_;
  }
  void cut_record(Recorder::Stretch next, bool is_same_test);
  // The program is about to use the GPU, whose driver has started.
  void begin();

  // Waits for the GPU, and reports all that has gone wrong so far.
  void check();
  // A Python worker calls it after each test.
  void pause();
  void look_back();
  std::optional<Pointee> locate_on_gpu(Address word);

  const Settings settings = settings_from_environment();
  const Log log{settings.log};
  Checker checker{settings, log};
  GraphMemory graph_memory;
  Padding padding{settings.padding};
  Recorder recorder;

 private:
  void check_hooks_were_used() const;
  void end();

  std::once_flag begin_once_;
  std::atomic<bool> has_begun_ = false;
  int paused_in_ = 0;  // a pid, since workers are forked
  bool is_forked_ = false;
  bool is_copy_of_recording_ = false;
};

// It is never destroyed, nor are the back ends, since a program's own destructors may free GPU memory.
Process& process();

}  // namespace testbay::guard
