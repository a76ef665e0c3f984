// Does for graphs what a framework's memory pool would, had it not been turned off.
//
// What the pool's user allocates or frees during a capture is used again by each replay of the graph. So it
// is freed only once the graph has gone too.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "core/gpu.hpp"

namespace testbay::guard {

class GraphMemory {
 public:
  // The memory of a capture is kept while any copy of its claim lives.
  using Claim = std::shared_ptr<const int>;

  void begin_capture() {
    const std::lock_guard lock(mutex_);
    if (captures_++ == 0) claim_ = std::make_shared<const int>();
  }

  // Returns what the graph has to hold; null if nothing was kept for it.
  Claim end_capture() {
    const std::lock_guard lock(mutex_);
    Claim claim = has_kept_any_ ? claim_ : nullptr;
    if (--captures_ == 0) claim_ = nullptr;
    if (captures_ == 0) has_kept_any_ = false;
    return claim;
  }

  // Keeps it for the present capture.
  void keep(Address address) {
    const std::lock_guard lock(mutex_);
    kept_[address].push_back(claim_);
    has_kept_any_ = true;
  }

  // Returns false if it may be freed now. Otherwise `take_unclaimed` will return it.
  bool put_off_free(Address address) {
    const std::lock_guard lock(mutex_);
    auto entry = kept_.extract(address);
    if (entry.empty()) return false;
    std::erase_if(entry.mapped(), [](const auto& claim) { return claim.expired(); });
    if (entry.mapped().empty()) return false;
    // Few captures keep the same memory, so the first is enough to group by.
    freed_[entry.mapped()[0]].emplace_back(address, entry.mapped());
    return true;
  }

  std::vector<Address> take_unclaimed() {
    const std::lock_guard lock(mutex_);
    std::vector<Address> unclaimed;
    for (auto group = freed_.begin(); group != freed_.end() && captures_ == 0;) {
      if (!group->first.expired()) {
        ++group;
        continue;
      }
      auto entry = freed_.extract(group++);
      for (auto& [address, claims] : entry.mapped()) {
        std::erase_if(claims, [](const auto& claim) { return claim.expired(); });
        if (claims.empty()) unclaimed.push_back(address);
        if (!claims.empty()) freed_[claims[0]].emplace_back(address, claims);
      }
    }
    return unclaimed;
  }

 private:
  using Claims = std::vector<std::weak_ptr<const int>>;

  std::mutex mutex_;
  unsigned captures_ = 0;
  Claim claim_;  // captures that overlap share it
  bool has_kept_any_ = false;
  std::map<Address, Claims> kept_;
  std::map<std::weak_ptr<const int>, std::vector<std::pair<Address, Claims>>, std::owner_less<>> freed_;
};

}  // namespace testbay::guard
