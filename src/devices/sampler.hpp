// Reads a device's gauge on a thread of its own, because a driver can take seconds to answer, or hang. The
// thread is detached and shares its state with the Sampler, so a hung driver never blocks the runner's exit.
#pragma once

#include <memory>
#include <optional>

#include "devices/usage.hpp"

namespace testbay {

class Sampler {
 public:
  explicit Sampler(Gauge gauge);
  Sampler(const Sampler&) = delete;
  Sampler& operator=(const Sampler&) = delete;
  // Waits at most a second for a reading that is under way.
  ~Sampler();

  // The latest reading, if there is one that has not been taken. They come some 20 times a second.
  // One that has been under way for minutes counts as no answer.
  std::optional<Usage> take();
  // Starts a reading and waits briefly for it. While the driver is slow, returns nothing at once.
  std::optional<Usage> take_fresh();

 private:
  struct Shared;
  std::shared_ptr<Shared> shared_;
};

}  // namespace testbay
