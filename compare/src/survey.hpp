// Where the errors of a failed comparison lie. It is made on the host, and only after a failure.
#pragma once

#include <optional>

#include "layout.hpp"

namespace testbay::compare {

struct Mismatch {
  Shape index;
  Number reference;
  Number actual;
  double error = 0;
};

// The indices along one axis at which there are mismatches.
struct Spread {
  std::int64_t first = std::numeric_limits<std::int64_t>::max();
  std::int64_t last = -1;
  std::vector<bool> hits;  // empty for a very long axis
};

// Mismatches counted in cells, over the last two axes that have more than one index.
struct Map {
  struct Direction {
    std::optional<std::size_t> axis;
    std::int64_t extent = 1;
    std::int64_t cell = 1;  // a power of two, as tiles are

    std::int64_t cells() const { return (extent + cell - 1) / cell; }
  };
  Direction down;
  Direction across;
  std::vector<std::uint64_t> counts;  // by row
};

struct Survey {
  explicit Survey(const Shape& shape);

  void add(const Mismatch& mismatch, const Terms& terms);
  void add(const Survey& other);

  std::uint64_t count = 0;
  std::vector<Mismatch> worst;
  std::array<std::uint64_t, 2> nans{};  // among the mismatches, by side
  std::array<std::uint64_t, 2> infinities{};
  // What would have let all the finite ones pass, each with the other as it is.
  double atol = 0;
  double rtol = 0;
  double largest_error = 0;
  std::vector<Spread> spreads;
  Map map;

 private:
  void rank(const Mismatch& mismatch);
};

Survey survey(const Pair& pair, const Shape& shape, const Terms& terms, unsigned threads);

}  // namespace testbay::compare
