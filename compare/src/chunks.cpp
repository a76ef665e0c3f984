#include "chunks.hpp"

#include <algorithm>
#include <cstdlib>

#include "drivers.hpp"

namespace testbay::compare {
namespace {

constexpr std::int64_t largest_chunk = 16 << 20;

// The elements from a side's lowest address to its highest, whatever lies between.
struct Span {
  std::int64_t first;
  std::int64_t first_byte;
  std::int64_t bytes;
};

Span span_of(const Pair& pair, std::size_t side) {
  std::int64_t first = pair.sides[side].offset;
  std::int64_t last = first;
  for (const Axis& axis : pair.axes)
    (axis.strides[side] < 0 ? first : last) += (axis.extent - 1) * axis.strides[side];
  const int bits = info_of(pair.sides[side].type).bits;
  if (bits == 4) return {first & ~std::int64_t{1}, first >> 1, (last >> 1) - (first >> 1) + 1};
  return {first, first * (bits / 8), (last - first + 1) * (bits / 8)};
}

using Buffers = std::array<std::vector<char>, 2>;

void visit(Pair pair, Buffers& buffers, const std::function<void(const Pair&)>& use) {
  for (std::size_t side = 0; side < 2; ++side) {
    if (pair.sides[side].memory == Memory::host || span_of(pair, side).bytes <= largest_chunk) continue;
    const auto reach = [&](const Axis& axis) { return (axis.extent - 1) * std::abs(axis.strides[side]); };
    Axis& axis = *std::max_element(pair.axes.begin(), pair.axes.end(),
                                   [&](const Axis& a, const Axis& b) { return reach(a) < reach(b); });
    const auto whole = std::exchange(axis.extent, axis.extent / 2);
    visit(pair, buffers, use);
    for (std::size_t i = 0; i < 2; ++i) pair.sides[i].offset += axis.extent * axis.strides[i];
    axis.origin += axis.extent;
    axis.extent = whole - axis.extent;
    visit(pair, buffers, use);
    return;
  }
  for (std::size_t i = 0; i < 2; ++i) {
    Side& side = pair.sides[i];
    if (side.memory == Memory::host) continue;
    const Span span = span_of(pair, i);
    buffers[i].resize(std::max<std::size_t>(buffers[i].size(), span.bytes));
    (side.memory == Memory::cuda ? copy_from_cuda : copy_from_hip)(side, span.first_byte, span.bytes,
                                                                   buffers[i].data());
    side = {buffers[i].data(), side.type, Memory::host, nullptr, side.offset - span.first};
  }
  use(pair);
}

}  // namespace

void in_host_chunks(const Pair& pair, const std::function<void(const Pair&)>& use) {
  Buffers buffers;
  visit(pair, buffers, use);
}

}  // namespace testbay::compare
