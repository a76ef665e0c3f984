#include "host.hpp"

#include <sched.h>

#include <algorithm>
#include <cstdlib>
#include <future>

#include "vectors.hpp"

namespace testbay::compare {
namespace {

// Short, so that the processor goes on fetching both tensors while a block is judged.
constexpr int block_length = 512;
constexpr std::int64_t least_per_thread = 1 << 18;

const InstructionSet& best_loops() {
#ifdef __x86_64__
  static const bool has_avx2 = __builtin_cpu_supports("avx2") != 0 && __builtin_cpu_supports("fma") != 0 &&
                               std::getenv("TESTBAY_NO_AVX2") == nullptr;
  if (has_avx2) return avx2_loops;
#endif
  return baseline_loops;
}

template <class Real>
Sums scan_with(const Loops<Real>& loops, const Pair& pair, const Terms& terms, std::int64_t first,
               std::int64_t end, const OnDoubt& on_doubt) {
  const auto axes = pair.merged_axes();
  const std::size_t sides = terms.pass == Pass::size ? 1 : 2;
  alignas(64) std::array<std::array<Real, block_length>, 2> blocks;
  Cursor cursor(axes, first);
  Sums sums;
  for (; first < end; first += block_length) {
    const auto count = static_cast<int>(std::min<std::int64_t>(block_length, end - first));
    const int padded = (count + most_lanes - 1) / most_lanes * most_lanes;
    std::array<const Real*, 2> values = {blocks[0].data(), blocks[sides - 1].data()};
    for (int done = 0; done < count;) {
      const auto run = static_cast<int>(std::min<std::int64_t>(count - done, cursor.run()));
      for (std::size_t i = 0; i < sides; ++i) {
        const Side& side = pair.sides[i];
        const auto offset = side.offset + cursor.offset(i);
        const bool is_ready = side.type == type_of<Real>() && run == padded && cursor.stride(i) == 1 &&
                              (i == actual_side || terms.cast == Cast::none);
        if (is_ready) values[i] = static_cast<const Real*>(side.data) + offset;
        if (!is_ready)
          loops.load(side.type, side.data, offset, cursor.stride(i), run, blocks[i].data() + done);
      }
      cursor.advance(run);
      done += run;
    }
    for (auto& block : blocks) std::fill(block.begin() + count, block.begin() + padded, Real{});
    if (terms.cast == Cast::to_grid) loops.cast(blocks[reference_side].data(), padded, terms.grid);
    if (!loops.add(values[0], values[sides - 1], padded, terms, sums)) on_doubt(first, count);
  }
  return sums;
}

// For integers that no floating-point type holds. Under `close`, a warning needs no sum of theirs.
bool has_same_bytes(const Pair& pair, const Terms& terms, const Cursor& cursor, int count) {
  const auto& [reference, actual] = pair.sides;
  const bool is_enough =
      terms.pass == Pass::ulps || (terms.pass == Pass::close && terms.atol == 0 && terms.rtol == 0);
  if (!is_enough || reference.type != actual.type || info_of(actual.type).grid.epsilon > 0) return false;
  if (cursor.run() < count || cursor.stride(0) != 1 || cursor.stride(1) != 1) return false;
  const std::int64_t size = info_of(actual.type).bits / 8;
  const auto start = [&](std::size_t i) {
    return static_cast<const char*>(pair.sides[i].data) + (pair.sides[i].offset + cursor.offset(i)) * size;
  };
  return memcmp(start(0), start(1), count * size) == 0;
}

}  // namespace

std::size_t count_parts(std::int64_t elements, unsigned threads) {
  if (elements < 2 * least_per_thread) return 1;
  cpu_set_t cores;
  if (threads == 0) threads = ::sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
  return std::min<std::int64_t>(threads, elements / least_per_thread);
}

void in_parts(std::int64_t elements, std::size_t parts,
              const std::function<void(std::size_t, std::int64_t, std::int64_t)>& work) {
  const auto each = (elements / static_cast<std::int64_t>(parts) / block_length + 1) * block_length;
  const auto do_part = [&](std::size_t part) {
    const auto first = std::min(elements, static_cast<std::int64_t>(part) * each);
    work(part, first, std::min(elements, first + each));
  };
  // Threads inherit the caller's arithmetic. If none can be started, the part is done when it is awaited.
  std::vector<std::future<void>> others;
  for (std::size_t part = 1; part < parts; ++part)
    others.push_back(std::async(std::launch::async | std::launch::deferred, do_part, part));
  do_part(0);
  for (auto& other : others) other.get();
}

Sums scan_quickly(const Pair& pair, const Terms& terms, std::int64_t first, std::int64_t end,
                  const OnDoubt& on_doubt) {
  const Width width = pair.width_for(terms);
  if (width == Width::single) return scan_with(best_loops().single, pair, terms, first, end, on_doubt);
  if (width == Width::twice) return scan_with(best_loops().twice, pair, terms, first, end, on_doubt);
  const auto axes = pair.merged_axes();
  for (constexpr int longer_block = 8 * block_length; first < end; first += longer_block) {
    const auto count = static_cast<int>(std::min<std::int64_t>(longer_block, end - first));
    if (!has_same_bytes(pair, terms, Cursor(axes, first), count)) on_doubt(first, count);
  }
  return {};
}

Sums scan_on_host(const Pair& pair, const Terms& terms, unsigned threads) {
  const auto axes = pair.merged_axes();
  std::vector<Sums> parts(count_parts(pair.count(), threads));
  in_parts(pair.count(), parts.size(), [&](std::size_t part, std::int64_t first, std::int64_t end) {
    Sums exact;
    parts[part] = scan_quickly(pair, terms, first, end, [&](std::int64_t start, int count) {
      for (Cursor cursor(axes, start); count-- > 0; cursor.advance(1)) {
        const auto [reference, actual] = numbers_at(pair, cursor, terms);
        add_exactly(reference, actual, terms, exact);
      }
    });
    parts[part].add(exact);
  });
  Sums sums;
  for (const Sums& part : parts) sums.add(part);
  return sums;
}

}  // namespace testbay::compare
