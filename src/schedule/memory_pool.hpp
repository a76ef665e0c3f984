// The devices' memory: what workers have been promised, what other programs hold, and what is left.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "model/job.hpp"

namespace testbay {

struct DeviceSize {
  std::uint64_t memory = 0;   // 0 if not known, and then only `alone` limits what may share it
  std::uint64_t context = 0;  // what a worker holds even when it is idle
  bool takes_one_worker = false;

  std::uint64_t capacity() const { return memory > 0 ? memory : 1ULL << 56U; }
};

// What a slot has been promised on each of its devices. Empty while it has no live worker.
using Holding = std::optional<Demand>;

class MemoryPool {
 public:
  explicit MemoryPool(const std::vector<DeviceSize>& sizes) {
    for (const DeviceSize& size : sizes) {
      const auto capacity = size.capacity();
      // At least a byte, so that any live worker keeps an exclusive one out.
      cards_.push_back(
          {capacity, std::clamp<std::uint64_t>(size.context, 1, capacity), size.takes_one_worker});
    }
  }

  std::uint64_t capacity(std::size_t device) const { return cards_[device].capacity; }
  std::uint64_t context(std::size_t device) const { return cards_[device].context; }

  std::uint64_t amount(std::size_t device, const Holding& holding) const {
    const Card& card = cards_[device];
    if (!holding) return 0;
    return holding->alone || card.takes_one_worker ? card.capacity
                                                   : std::clamp(holding->bytes, card.context, card.capacity);
  }

  // What there would be if none of our workers held any.
  std::uint64_t ours_to_use(std::size_t device) const {
    const Card& card = cards_[device];
    return card.retired ? 0 : card.capacity - std::min(card.capacity, card.foreign);
  }

  // What a slot that now holds `own` could hold, leaving `claim` for the work that is waiting for it.
  std::uint64_t room(std::size_t device, const Holding& own, const Holding& claim = {}) const {
    const auto taken = cards_[device].reserved - amount(device, own) + amount(device, claim);
    return ours_to_use(device) - std::min(ours_to_use(device), taken);
  }

  bool fits(std::size_t device, const Demand& demand, const Holding& own, const Holding& claim = {}) const {
    const Card& card = cards_[device];
    if (card.retired || card.paused || demand.bytes > card.capacity) return false;
    if (demand.alone)
      return card.reserved == amount(device, own) && !claim && demand.declared <= ours_to_use(device);
    if (card.takes_one_worker)
      return card.reserved == amount(device, own) && !claim && demand.bytes <= ours_to_use(device);
    const bool has_it_already = own && !own->alone && !claim && amount(device, demand) <= amount(device, own);
    return has_it_already || amount(device, demand) <= room(device, own, claim);
  }

  void exchange(std::size_t device, const Holding& before, const Holding& after) {
    Card& card = cards_[device];
    ++card.version;
    if (card.holders > 1) card.last_shared = ++clock_;
    card.reserved = card.reserved - amount(device, before) + amount(device, after);
    card.holders = card.holders - (before ? 1 : 0) + (after ? 1 : 0);
  }

  // Differs whenever what fits on the device may have changed.
  std::uint64_t version(std::size_t device) const { return cards_[device].version; }

  // Counts changes, so that a slot can ask what has happened since its job began.
  std::uint64_t clock() const { return clock_; }
  bool was_shared_since(std::size_t device, std::uint64_t clock) const {
    return cards_[device].holders > 1 || cards_[device].last_shared > clock;
  }

  void set_foreign(std::size_t device, std::uint64_t bytes) { cards_[device].foreign = bytes; }
  void pause(std::size_t device, bool paused) { cards_[device].paused = paused; }
  void retire(std::size_t device) { cards_[device].retired = true; }
  bool is_retired(std::size_t device) const { return cards_[device].retired; }

 private:
  struct Card {
    std::uint64_t capacity;
    std::uint64_t context;
    bool takes_one_worker;
    std::uint64_t foreign = 0;
    std::uint64_t reserved = 0;
    std::uint64_t last_shared = 0;
    std::uint64_t version = 0;
    unsigned holders = 0;
    bool paused = false;
    bool retired = false;
  };

  std::vector<Card> cards_;
  std::uint64_t clock_ = 0;
};

}  // namespace testbay
