// Reads a device's gauge on a thread of its own, since a driver can take seconds to answer, or never do.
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
  // A reading that does not end soon is left behind.
  ~Sampler();

  // The latest reading, if there is one that has not been taken. They come some 20 times a second.
  // One that has been under way for minutes counts as no answer.
  std::optional<Usage> take();
  // A reading that begins now. Empty, without a wait, while the driver is slow.
  std::optional<Usage> take_fresh();

 private:
  struct Shared;
  std::shared_ptr<Shared> shared_;
};

}  // namespace testbay
