#include "survey.hpp"

#include <algorithm>

#include "chunks.hpp"
#include "host.hpp"

namespace testbay::compare {
namespace {

constexpr std::size_t most_worst = 5;
constexpr std::int64_t longest_marked_axis = 1 << 20;
constexpr std::int64_t most_rows = 16;
constexpr std::int64_t most_columns = 64;

bool is_worse(const Mismatch& a, const Mismatch& b) {
  return a.error != b.error ? a.error > b.error : a.index < b.index;
}

}  // namespace

Survey::Survey(const Shape& shape) : spreads(shape.size()) {
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] <= longest_marked_axis) spreads[axis].hits.resize(shape[axis]);
    if (shape[axis] > 1) map.down = std::exchange(map.across, {axis, shape[axis]});
  }
  while (map.down.cells() > most_rows) map.down.cell *= 2;
  while (map.across.cells() > most_columns) map.across.cell *= 2;
  map.counts.resize(map.down.cells() * map.across.cells());
}

void Survey::rank(const Mismatch& mismatch) {
  if (worst.size() == most_worst && !is_worse(mismatch, worst.back())) return;
  worst.insert(std::upper_bound(worst.begin(), worst.end(), mismatch, is_worse), mismatch);
  worst.resize(std::min(worst.size(), most_worst));
}

void Survey::add(const Mismatch& mismatch, const Terms& terms) {
  ++count;
  rank(mismatch);
  for (const auto side : {reference_side, actual_side}) {
    const Number& number = side == reference_side ? mismatch.reference : mismatch.actual;
    if (!is_finite(number)) ++(is_nan(number) ? nans : infinities)[side];
  }
  if (is_finite(mismatch.reference) && is_finite(mismatch.actual)) {
    const double size = size_of(mismatch.reference);
    largest_error = std::max(largest_error, mismatch.error);
    atol = std::max(atol, mismatch.error - terms.rtol * size);
    rtol = std::max(rtol, (mismatch.error - terms.atol) / size);
  }
  for (std::size_t axis = 0; axis < spreads.size(); ++axis) {
    Spread& spread = spreads[axis];
    spread.first = std::min(spread.first, mismatch.index[axis]);
    spread.last = std::max(spread.last, mismatch.index[axis]);
    if (!spread.hits.empty()) spread.hits[mismatch.index[axis]] = true;
  }
  const auto cell = [&](const Map::Direction& way) {
    return way.axis ? mismatch.index[*way.axis] / way.cell : 0;
  };
  ++map.counts[cell(map.down) * map.across.cells() + cell(map.across)];
}

void Survey::add(const Survey& other) {
  if (other.count == 0) return;
  count += other.count;
  for (const Mismatch& mismatch : other.worst) rank(mismatch);
  for (const auto side : {reference_side, actual_side}) {
    nans[side] += other.nans[side];
    infinities[side] += other.infinities[side];
  }
  atol = std::max(atol, other.atol);
  rtol = std::max(rtol, other.rtol);
  largest_error = std::max(largest_error, other.largest_error);
  for (std::size_t axis = 0; axis < spreads.size(); ++axis) {
    const Spread& more = other.spreads[axis];
    spreads[axis].first = std::min(spreads[axis].first, more.first);
    spreads[axis].last = std::max(spreads[axis].last, more.last);
    for (auto i = more.first; i <= more.last && !more.hits.empty(); ++i)
      spreads[axis].hits[i] = spreads[axis].hits[i] || more.hits[i];
  }
  for (std::size_t cell = 0; cell < map.counts.size(); ++cell) map.counts[cell] += other.map.counts[cell];
}

Survey survey(const Pair& pair, const Shape& shape, const Terms& terms, unsigned threads) {
  std::vector<Survey> parts(count_parts(pair.count(), threads), Survey(shape));
  in_host_chunks(pair, [&](const Pair& chunk) {
    in_parts(chunk.count(), parts.size(), [&](std::size_t part, std::int64_t first, std::int64_t end) {
      Mismatch found{Shape(shape.size()), {}, {}};
      scan_quickly(chunk, terms, first, end, [&](std::int64_t start, int count) {
        for (Cursor cursor(chunk.axes, start); count-- > 0; cursor.advance(1)) {
          std::tie(found.reference, found.actual) = numbers_at(chunk, cursor, terms);
          const Judgement judged = judge(found.reference, found.actual, terms);
          if (judged.matches) continue;
          found.error = judged.error;
          for (std::size_t i = 0; i < chunk.axes.size(); ++i) {
            if (const Axis& axis = chunk.axes[i]; axis.place < shape.size())
              found.index[axis.place] = axis.origin + cursor.index(i);
          }
          parts[part].add(found, terms);
        }
      });
    });
  });
  for (std::size_t part = 1; part < parts.size(); ++part) parts[0].add(parts[part]);
  return std::move(parts[0]);
}

}  // namespace testbay::compare
