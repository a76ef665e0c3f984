// Samples who holds the GPUs' memory and the host's, and tells the scheduler.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "devices/sampler.hpp"
#include "plan/plan.hpp"
#include "schedule/scheduler.hpp"

namespace testbay {

// What a process holds once it has a context, before its tests allocate anything.
std::uint64_t context_bytes(const Device& device);

class MemoryWatch {
 public:
  MemoryWatch(const Plan& plan, Scheduler& scheduler);

  void add(SlotId slot, pid_t keeper, std::vector<std::size_t> devices);
  void remove(SlotId slot);

  // Takes the devices' latest samples, and samples the host if that is due.
  void tick(double now);
  // Samples the slot's devices now unless their driver is slow, and returns whether they all still answer.
  bool check(SlotId slot, double now);
  // The devices that have stopped answering since the last call.
  std::vector<std::size_t> take_lost() { return std::exchange(lost_, {}); }
  // For devices on which a process would not die.
  void give_up_on(SlotId slot);

  // A worker's own account of what its allocators hold now and held at most, which no sample can miss.
  void told(SlotId slot, std::uint64_t held, std::uint64_t peak);
  // The most that the slot has held on one device since the last call; 0 if that is not known.
  std::uint64_t take_peak(SlotId slot);

 private:
  struct Watched {
    pid_t keeper = 0;
    std::vector<std::size_t> devices;
    std::map<std::size_t, std::uint64_t> held;  // by device, where its processes were recognised
    std::uint64_t peak = 0;
  };

  struct Card {
    std::unique_ptr<Sampler> sampler;  // null if it has no gauge
    std::map<pid_t, SlotId> owners;
    std::optional<double> draining_since;
    bool lost = false;
  };

  void sample(std::size_t device, double now);
  void apply(std::size_t device, const Usage& usage, double now);
  std::optional<SlotId> owner_of(pid_t process) const;
  void lose(std::size_t device);
  void sample_host();

  const Plan& plan_;
  Scheduler& scheduler_;
  std::map<SlotId, Watched> slots_;
  std::vector<Card> cards_;
  std::vector<std::size_t> lost_;
  double host_due_ = 0;
  std::uint64_t largest_slot_ = 0;
};

}  // namespace testbay
