#include "devices/sampler.hpp"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>

#include "os/background.hpp"
#include "os/clock.hpp"

namespace testbay {
namespace {

using Seconds = std::chrono::duration<double>;

constexpr double shortest_rest = 0.05;
constexpr double longest_rest = 1;
// The driver's lock is shared with the tests, so readings take at most about a twentieth of the time.
constexpr double rest_per_reading = 20;
constexpr double slow_reading = 0.25;
constexpr double longest_reading = 120;

}  // namespace

struct Sampler::Shared {
  std::mutex mutex;
  std::condition_variable changed;
  std::optional<Usage> latest;
  std::optional<double> reading_since;
  unsigned asked = 0;     // how many fresh readings have been requested
  unsigned answered = 0;  // the last request that a reading has served
  bool is_slow = false;
  bool is_closed = false;

  void read_until_closed(const Gauge& gauge) {
    std::unique_lock lock(mutex);
    while (!is_closed) {
      const unsigned request = asked;
      const double start = reading_since.emplace(now());
      lock.unlock();
      Usage usage = gauge();
      if (!usage.answers) usage = gauge();
      lock.lock();
      const double seconds = now() - start;
      latest = std::move(usage);
      reading_since.reset();
      answered = request;
      is_slow = seconds > slow_reading;
      changed.notify_all();
      changed.wait_for(lock, Seconds(std::clamp(seconds * rest_per_reading, shortest_rest, longest_rest)),
                       [&] { return is_closed || asked != answered; });
    }
  }
};

Sampler::Sampler(Gauge gauge) : shared_(std::make_shared<Shared>()) {
  start_thread([shared = shared_, gauge = std::move(gauge)] { shared->read_until_closed(gauge); }).detach();
}

Sampler::~Sampler() {
  std::unique_lock lock(shared_->mutex);
  shared_->is_closed = true;
  shared_->changed.notify_all();
  shared_->changed.wait_for(lock, Seconds(shared_->is_slow ? 0 : 1), [&] { return !shared_->reading_since; });
}

std::optional<Usage> Sampler::take() {
  const std::scoped_lock lock(shared_->mutex);
  if (shared_->reading_since && now() > *shared_->reading_since + longest_reading)
    return Usage{false, {}, {}};
  return std::exchange(shared_->latest, std::nullopt);
}

std::optional<Usage> Sampler::take_fresh() {
  std::unique_lock lock(shared_->mutex);
  if (shared_->is_slow) return std::nullopt;
  const unsigned request = ++shared_->asked;
  shared_->changed.notify_all();
  if (shared_->changed.wait_for(lock, Seconds(slow_reading), [&] { return shared_->answered == request; }))
    return std::exchange(shared_->latest, std::nullopt);
  shared_->is_slow = true;
  return std::nullopt;
}

}  // namespace testbay
