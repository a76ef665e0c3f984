#include "layout.hpp"

#include <algorithm>
#include <cstdlib>
#include <stdexcept>

namespace testbay::compare {
namespace {

Shape strides_of(const View& view, const std::string& name) {
  const auto refuse = [&](const char* why) { throw std::invalid_argument("the " + name + " tensor " + why); };
  if (static_cast<std::size_t>(view.type) >= type_table.size()) refuse("has an unknown type");
  if (!view.strides.empty() && view.strides.size() != view.shape.size())
    refuse("does not have a stride for each axis");
  Shape strides(view.shape.size());
  std::int64_t count = 1;
  for (std::size_t axis = strides.size(); axis-- > 0;) {
    strides[axis] = count;
    if (view.shape[axis] < 0) refuse("has a negative extent");
    if (__builtin_mul_overflow(count, view.shape[axis], &count)) refuse("has more than 2^63 elements");
  }
  if (view.data == nullptr && count > 0) refuse("has a null pointer");
  return view.strides.empty() ? strides : view.strides;
}

}  // namespace

Pair pair_of(const View& reference, const View& actual) {
  const auto side_of = [](const View& view) { return Side{view.data, view.type, view.memory, view.stream}; };
  Pair pair{{side_of(reference), side_of(actual)}, {}};
  const std::array strides = {strides_of(reference, "reference"), strides_of(actual, "actual")};
  for (std::size_t place = 0; place < reference.shape.size(); ++place) {
    if (reference.shape[place] != 1)
      pair.axes.push_back({reference.shape[place], {strides[0][place], strides[1][place]}, place});
  }
  if (pair.axes.empty()) pair.axes.push_back({1, {1, 1}, reference.shape.size()});
  const auto weight = [](const Axis& axis) { return std::abs(axis.strides[0]) + std::abs(axis.strides[1]); };
  std::stable_sort(pair.axes.begin(), pair.axes.end(),
                   [&](const Axis& a, const Axis& b) { return weight(a) > weight(b); });
  return pair;
}

std::int64_t Pair::count() const {
  std::int64_t product = 1;
  for (const Axis& axis : axes) product *= axis.extent;
  return product;
}

std::vector<Axis> Pair::merged_axes() const {
  std::vector<Axis> merged;
  for (const Axis& axis : axes) {
    const std::array whole = {axis.strides[0] * axis.extent, axis.strides[1] * axis.extent};
    if (!merged.empty() && merged.back().strides == whole) {
      merged.back() = {merged.back().extent * axis.extent, axis.strides};
    } else {
      merged.push_back(axis);
    }
  }
  return merged;
}

Width Pair::width_for(const Terms& terms) const {
  const bool is_cast_slowly = terms.cast == Cast::to_integer || terms.cast == Cast::to_boolean;
  if (is_cast_slowly || (terms.pass == Pass::ulps && terms.grid.epsilon == 0)) return Width::more;
  return std::max(info_of(sides[0].type).width, info_of(sides[1].type).width);
}

Cursor::Cursor(const std::vector<Axis>& axes, std::int64_t position) : axes_(axes), index_(axes.size()) {
  for (std::size_t axis = axes.size(); axis-- > 0; position /= axes[axis].extent)
    move(axis, position % axes[axis].extent);
}

void Cursor::move(std::size_t axis, std::int64_t steps) {
  index_[axis] += steps;
  offsets_[0] += steps * axes_[axis].strides[0];
  offsets_[1] += steps * axes_[axis].strides[1];
}

void Cursor::advance(std::int64_t within_run) {
  move(axes_.size() - 1, within_run);
  for (std::size_t axis = axes_.size() - 1; axis > 0 && index_[axis] == axes_[axis].extent; --axis) {
    move(axis, -axes_[axis].extent);
    move(axis - 1, 1);
  }
}

}  // namespace testbay::compare
