// Reads tensors that are in the host's memory, in blocks that fit the cache, with several threads.
#pragma once

#include <cfenv>
#include <functional>

#include "layout.hpp"

namespace testbay::compare {

// While one lives, its thread rounds to nearest and keeps subnormals, whatever -ffast-math has set up.
class StrictArithmetic {
 public:
  StrictArithmetic() {
    std::fegetenv(&before_);
    std::fesetenv(FE_DFL_ENV);
  }
  StrictArithmetic(const StrictArithmetic&) = delete;
  StrictArithmetic& operator=(const StrictArithmetic&) = delete;
  ~StrictArithmetic() { std::fesetenv(&before_); }

 private:
  std::fenv_t before_{};
};

// How many parts a pass over this many elements is worth. `threads` is 0 for one for each core.
std::size_t count_parts(std::int64_t elements, unsigned threads);
// Calls `work` with each part's number, its first element and its end, side by side.
void in_parts(std::int64_t elements, std::size_t parts,
              const std::function<void(std::size_t, std::int64_t, std::int64_t)>& work);

// Makes the quick sums of some of the elements, and passes on each block that needs the exact form.
using OnDoubt = std::function<void(std::int64_t first, int count)>;
Sums scan_quickly(const Pair& pair, const Terms& terms, std::int64_t first, std::int64_t end,
                  const OnDoubt& on_doubt);

Sums scan_on_host(const Pair& pair, const Terms& terms, unsigned threads);

// The elements at a cursor, the reference after its cast.
inline std::pair<Number, Number> numbers_at(const Pair& pair, const Cursor& cursor, const Terms& terms) {
  const auto at = [&](std::size_t side) {
    return number_at(pair.sides[side].type, pair.sides[side].data,
                     pair.sides[side].offset + cursor.offset(side));
  };
  return {after_cast(at(reference_side), terms), terms.pass == Pass::size ? Number{} : at(actual_side)};
}

}  // namespace testbay::compare
