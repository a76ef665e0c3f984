// Two tensors of one shape, and the order in which their elements are read.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "rules.hpp"
#include "types.hpp"

namespace testbay::compare {

constexpr std::size_t reference_side = 0;
constexpr std::size_t actual_side = 1;

struct Side {
  const void* data = nullptr;
  Type type = Type::float32;
  Memory memory = Memory::host;
  void* stream = nullptr;
  std::int64_t offset = 0;  // of the first element
};

struct Axis {
  std::int64_t extent = 1;
  std::array<std::int64_t, 2> strides{};
  std::size_t place = 0;    // in the caller's shape
  std::int64_t origin = 0;  // of this part, in the caller's tensor
};

// All of the two tensors, or a part.
struct Pair {
  std::array<Side, 2> sides;
  std::vector<Axis> axes;  // the outermost in memory first; at least one

  std::int64_t count() const;
  // The same elements in the same order, with as few axes as can be. These no longer have places.
  std::vector<Axis> merged_axes() const;
  // In which the quick form can work. `more` if it cannot.
  Width width_for(const Terms& terms) const;
};

// The shapes must be equal. Throws std::invalid_argument for a view that makes no sense.
Pair pair_of(const View& reference, const View& actual);

// A position among some axes.
class Cursor {
 public:
  Cursor(const std::vector<Axis>& axes, std::int64_t position);

  // How many elements follow along the last axis, with this one.
  std::int64_t run() const { return axes_.back().extent - index_.back(); }
  void advance(std::int64_t within_run);
  std::int64_t offset(std::size_t side) const { return offsets_.at(side); }
  std::int64_t stride(std::size_t side) const { return axes_.back().strides.at(side); }
  std::int64_t index(std::size_t axis) const { return index_[axis]; }

 private:
  void move(std::size_t axis, std::int64_t steps);

  const std::vector<Axis>& axes_;
  Shape index_;
  std::array<std::int64_t, 2> offsets_{};
};

}  // namespace testbay::compare
