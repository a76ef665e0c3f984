// The contexts in which the program works, and which GPUs may reach each one's memory.
#pragma once

#include <map>
#include <mutex>
#include <set>
#include <vector>

#include "cuda/api.hpp"

namespace testbay::guard::cuda {

class Contexts {
 public:
  // Returns false for a green context, which is only a part of a primary one.
  bool use(Handle context) {
    const std::lock_guard lock(mutex_);
    if (context == nullptr || green_.contains(context)) return false;
    used_.try_emplace(context);
    return true;
  }

  void mark_green(Handle context) {
    const std::lock_guard lock(mutex_);
    green_.insert(context);
  }

  void forget(Handle context) {
    const std::lock_guard lock(mutex_);
    used_.erase(context);
    green_.erase(context);
  }

  std::vector<Handle> all() {
    const std::lock_guard lock(mutex_);
    std::vector<Handle> contexts;
    contexts.reserve(used_.size());
    for (const auto& [context, use] : used_) contexts.push_back(context);
    return contexts;
  }

  // An event of that context for guard's own use, which goes when the context does. Null at first.
  Handle& fence_of(Handle context) {
    const std::lock_guard lock(mutex_);
    return used_[context].fence;
  }

  void add_peer(Handle context, int device) {
    const std::lock_guard lock(mutex_);
    used_[context].peers.insert(device);
  }

  std::set<int> peers_of(Handle context) {
    const std::lock_guard lock(mutex_);
    return used_[context].peers;
  }

 private:
  struct Use {
    Handle fence = nullptr;
    std::set<int> peers;
  };

  std::mutex mutex_;
  std::map<Handle, Use> used_;
  std::set<Handle> green_;
};

}  // namespace testbay::guard::cuda
