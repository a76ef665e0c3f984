// Deals tests out to shards. The outcome depends on nothing but the items, and not on their order, so every
// machine comes to the same one.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace testbay {

struct ShardItem {
  std::string group;    // the items of one stay together, unless that would unbalance the shards
  std::string_view id;  // unique in its group
  bool keeps_group_whole = false;
  std::optional<double> seconds;
};

// For each item its shard, from 0. Where shards are equally full, `first` is filled first.
std::vector<unsigned> assign_shards(const std::vector<ShardItem>& items, unsigned count, unsigned first);

}  // namespace testbay
