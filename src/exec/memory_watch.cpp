#include "exec/memory_watch.hpp"

#include <algorithm>

#include "os/event_loop.hpp"
#include "os/machine.hpp"
#include "os/process_tree.hpp"

namespace testbay {
namespace {

constexpr double host_interval = 0.25;
// Sampling takes at most about a twentieth of the runner's time.
constexpr double rest_per_sample = 20;
// After this, what a dead worker still holds is counted as another program's.
constexpr double longest_drain = 10;
constexpr std::uint64_t mebibyte = 1U << 20U;
constexpr std::uint64_t smallest_slot = 64 * mebibyte;

}  // namespace

std::uint64_t context_bytes(const Device& device) { return device.declared ? 0 : 620 * mebibyte; }

MemoryWatch::MemoryWatch(const Plan& plan, Scheduler& scheduler) : plan_(plan), scheduler_(scheduler) {
  for (const Device& device : plan.devices()) {
    const auto gauge = plan.machine.gauges.find(device.id);
    Card& card = cards_.emplace_back();
    if (gauge != plan.machine.gauges.end() && gauge->second)
      card.sampler = std::make_unique<Sampler>(gauge->second);
  }
}

void MemoryWatch::add(SlotId slot, pid_t keeper, std::vector<std::size_t> devices) {
  slots_[slot] = {keeper, std::move(devices), {}, 0};
}

void MemoryWatch::remove(SlotId slot) {
  const auto devices = std::move(slots_.extract(slot).mapped().devices);
  for (const auto device : devices) sample(device, now());
}

void MemoryWatch::tick(double time) {
  for (std::size_t device = 0; device < cards_.size(); ++device) {
    const Card& card = cards_[device];
    if (const auto usage = card.sampler && !card.lost ? card.sampler->take() : std::nullopt)
      apply(device, *usage, time);
  }
  if (time >= host_due_ && !plan_.options.jobs) {
    const double start = now();
    sample_host();
    host_due_ = time + std::max(host_interval, (now() - start) * rest_per_sample);
  }
}

bool MemoryWatch::check(SlotId slot, double now) {
  const auto& devices = slots_.at(slot).devices;
  for (const auto device : devices) sample(device, now);
  return std::ranges::none_of(devices, [&](std::size_t device) { return cards_[device].lost; });
}

void MemoryWatch::give_up_on(SlotId slot) {
  for (const auto device : slots_.at(slot).devices) lose(device);
}

void MemoryWatch::lose(std::size_t device) {
  if (!std::exchange(cards_[device].lost, true)) lost_.push_back(device);
}

std::optional<SlotId> MemoryWatch::owner_of(pid_t process) const {
  for (auto above = parent_of(process); above > 1; above = parent_of(*above)) {
    for (const auto& [id, slot] : slots_) {
      if (slot.keeper == above) return id;
    }
  }
  return std::nullopt;
}

void MemoryWatch::sample(std::size_t device, double now) {
  const Card& card = cards_[device];
  if (const auto usage = card.sampler && !card.lost ? card.sampler->take_fresh() : std::nullopt)
    apply(device, *usage, now);
}

void MemoryWatch::apply(std::size_t device, const Usage& usage, double now) {
  Card& card = cards_[device];
  if (!usage.answers) lose(device);
  if (!usage.used) return;

  std::map<pid_t, SlotId> owners;
  std::map<SlotId, std::uint64_t> held;
  bool has_dead_holder = false;
  for (const auto& [process, bytes] : usage.processes) {
    const auto known = card.owners.find(process);
    const auto owner = known != card.owners.end() ? known->second : owner_of(process);
    if (!owner) continue;
    owners[process] = *owner;
    if (slots_.contains(*owner) && parent_of(process)) {
      held[*owner] += bytes;
    } else {
      has_dead_holder = true;
    }
  }
  card.owners = std::move(owners);
  card.draining_since = has_dead_holder ? std::optional(card.draining_since.value_or(now)) : std::nullopt;
  scheduler_.placement().pause_device(device,
                                      card.draining_since && now < *card.draining_since + longest_drain);

  // Where the driver's pids are not ours, a slot is taken to hold what it was promised.
  const bool pids_are_telling = !held.empty();
  std::uint64_t ours = 0;
  for (auto& [id, slot] : slots_) {
    if (std::ranges::count(slot.devices, device) == 0) continue;
    slot.held.erase(device);
    if (held.contains(id)) {
      slot.held[device] = held[id];
      const auto most =
          std::ranges::max_element(slot.held, {}, [](const auto& entry) { return entry.second; })->second;
      slot.peak = std::max(slot.peak, most);
      scheduler_.placement().measured(id, most);
    }
    ours += pids_are_telling ? held[id] : scheduler_.placement().promised(id, device);
  }
  // In whole steps, since every change makes the scheduler look at its queues again.
  constexpr std::uint64_t step = 16 * mebibyte;
  scheduler_.placement().set_foreign(device, (*usage.used - std::min(*usage.used, ours)) / step * step);
}

void MemoryWatch::told(SlotId id, std::uint64_t held, std::uint64_t peak) {
  Watched& slot = slots_.at(id);
  if (slot.devices.empty()) return;
  const auto context = context_bytes(plan_.devices()[slot.devices[0]]);
  slot.peak = std::max(slot.peak, context + peak);
  scheduler_.placement().measured(id, context + held);
}

std::uint64_t MemoryWatch::take_peak(SlotId slot) { return std::exchange(slots_.at(slot).peak, 0); }

// Slots that are still starting will grow to the size of the largest.
void MemoryWatch::sample_host() {
  std::vector<std::uint64_t> sizes;
  for (const auto& [id, slot] : slots_) {
    std::uint64_t size = 0;
    // A template shares its pages with its worker, so the largest process stands for the tree.
    for (const pid_t process : descendants(slot.keeper)) size = std::max(size, private_memory(process));
    largest_slot_ = std::max(largest_slot_, sizes.emplace_back(size));
  }
  const auto available = available_memory(system_root(plan_.environment));
  if (!available) return;
  const auto each = std::max(largest_slot_ + largest_slot_ / 4, smallest_slot);
  std::uint64_t spoken_for = 0;
  for (const auto size : sizes) spoken_for += each - size;
  scheduler_.set_host_room((*available - std::min(*available, spoken_for)) / each);
}

}  // namespace testbay
