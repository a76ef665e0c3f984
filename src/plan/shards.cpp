#include "plan/shards.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <queue>
#include <span>

#include "model/job.hpp"

namespace testbay {
namespace {

// A group is cut so that no piece is more than this part of a shard, which bounds how uneven they can be.
constexpr std::uint64_t pieces_per_shard = 12;

struct Portion {
  std::span<const std::size_t> items;
  std::uint64_t weight = 0;
};

// In whole microseconds, so that no sum depends on how a machine rounds.
std::vector<std::uint64_t> weigh(const std::vector<ShardItem>& items) {
  const auto weight_of = [](double seconds) {
    return static_cast<std::uint64_t>(std::llround(std::clamp(seconds, 1e-4, 1e6) * 1e6));
  };
  std::uint64_t sum = 0;
  std::uint64_t known = 0;
  for (const ShardItem& item : items) {
    sum += item.seconds ? weight_of(*item.seconds) : 0;
    known += item.seconds ? 1 : 0;
  }
  std::vector<std::uint64_t> weights;
  weights.reserve(items.size());
  for (const ShardItem& item : items)
    weights.push_back(item.seconds ? weight_of(*item.seconds)
                                   : std::max<std::uint64_t>(1, sum / std::max<std::uint64_t>(1, known)));
  return weights;
}

std::vector<Portion> cut_into_portions(const std::vector<ShardItem>& items,
                                       std::span<const std::size_t> order, unsigned count) {
  const auto weights = weigh(items);
  const auto share = std::reduce(weights.begin(), weights.end()) / count;
  const auto heaviest = share / pieces_per_shard;
  std::vector<Portion> portions;
  for (auto start = order.begin(); start != order.end();) {
    const auto end = std::find_if(start, order.end(),
                                  [&](std::size_t item) { return items[item].group != items[*start].group; });
    std::uint64_t weight = 0;
    for (auto item = start; item != end; ++item) weight += weights[*item];
    // Its tests may depend on each other. Without history, only a group that no shard could hold is known to
    // be long.
    const bool is_short = std::any_of(start, end, [&](std::size_t item) { return items[item].seconds; })
                              ? static_cast<double>(weight) < 2 * least_seconds_to_split * 1e6
                              : weight <= share;
    const bool whole =
        is_short || std::any_of(start, end, [&](std::size_t item) { return items[item].keeps_group_whole; });
    for (auto item = start; item != end; ++item) {
      if (item == start || (!whole && portions.back().weight + weights[*item] > heaviest))
        portions.push_back({{item, item}, 0});
      Portion& last = portions.back();
      last = {{last.items.data(), last.items.size() + 1}, last.weight + weights[*item]};
    }
    start = end;
  }
  return portions;
}

}  // namespace

// The heaviest portion that is left goes to the emptiest shard.
std::vector<unsigned> assign_shards(const std::vector<ShardItem>& items, unsigned count, unsigned first) {
  std::vector<std::size_t> order(items.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t item) { return std::tie(items[item].group, items[item].id); });
  auto portions = cut_into_portions(items, order, count);
  std::ranges::stable_sort(portions, std::greater(), &Portion::weight);

  using Filling = std::pair<std::uint64_t, unsigned>;
  std::priority_queue<Filling, std::vector<Filling>, std::greater<>> emptiest;
  for (unsigned place = 0; place < count; ++place) emptiest.emplace(0, place);
  std::vector<unsigned> shards(items.size());
  for (const Portion& portion : portions) {
    const auto [weight, place] = emptiest.top();
    emptiest.pop();
    emptiest.emplace(weight + portion.weight, place);
    for (const std::size_t item : portion.items) shards[item] = (first + place) % count;
  }
  return shards;
}

}  // namespace testbay
