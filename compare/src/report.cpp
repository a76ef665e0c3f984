#include "report.hpp"

#include <algorithm>
#include <charconv>

namespace testbay::compare {
namespace {

constexpr std::size_t most_runs = 6;

// Through to_chars, which no locale changes.
template <class... Form>
std::string digits(Form... form) {
  std::array<char, 40> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), form...).ptr};
}

std::string listed(const Shape& numbers) {
  std::string text;
  for (const auto number : numbers) text += (text.empty() ? "" : ", ") + std::to_string(number);
  return text;
}

// In the fewest digits that tell it from its neighbours.
std::string show_element(const Number& number, Type type) {
  const Grid& grid = info_of(type).grid;
  if (grid.epsilon == 0 && is_finite(number)) {
    const auto low = static_cast<std::uint64_t>(static_cast<std::int64_t>(number.rest));
    if (number.real < 0)
      return std::to_string(static_cast<std::int64_t>(
          static_cast<std::uint64_t>(static_cast<std::int64_t>(number.real)) + low));
    return std::to_string((number.real < 0x1p64 ? static_cast<std::uint64_t>(number.real) : 0) + low);
  }
  const auto part = [&](double value) {
    return value != value           ? "nan"
           : grid.epsilon < 0x1p-23 ? digits(value)
                                    : digits(static_cast<float>(value));
  };
  if (type != Type::complex64 && type != Type::complex128) return part(number.real);
  return part(number.real) + (std::signbit(number.imaginary) ? "-" : "+") +
         part(magnitude(number.imaginary)) + "j";
}

std::string describe_spread(const Spread& spread, std::int64_t extent) {
  const auto range = [](std::int64_t first, std::int64_t last) {
    return std::to_string(first) + (last > first ? "-" + std::to_string(last) : "");
  };
  if (spread.hits.empty()) return "within " + range(spread.first, spread.last);
  std::vector<std::pair<std::int64_t, std::int64_t>> runs;
  for (auto i = spread.first; i <= spread.last; ++i) {
    if (spread.hits[i] && (runs.empty() || runs.back().second + 1 < i)) runs.emplace_back(i, i);
    if (spread.hits[i]) runs.back().second = i;
  }
  const auto length = runs[0].second - runs[0].first + 1;
  std::string text = range(runs[0].first, runs[0].second);
  if (length == extent) return "all";
  if (runs.size() == 1 && (spread.last == extent - 1 || spread.first == 0))
    return text + (spread.first == 0 ? " (the first" : " (the last") +
           (length > 1 ? " " + std::to_string(length) : "") + ")";
  const auto period = runs.size() > 2 ? runs[1].first - runs[0].first : 0;
  const auto breaks_step = [&](const auto& a, const auto& b) {
    return b.first - a.first != period || b.second - a.second != period;
  };
  if (period > 0 && std::adjacent_find(runs.begin(), runs.end(), breaks_step) == runs.end())
    return text + ", and again every " + std::to_string(period) + " up to " + std::to_string(spread.last);
  for (std::size_t i = 1; i < std::min(runs.size(), most_runs); ++i)
    text += ", " + range(runs[i].first, runs[i].second);
  return runs.size() > most_runs ? text + " and more, up to " + std::to_string(spread.last) : text;
}

std::string draw(const Map& map, std::int64_t elements) {
  if (!map.across.axis) return "";
  const auto& [down, across, counts] = map;
  std::string text = "\nmap of axis " + (down.axis ? std::to_string(*down.axis) + " down and axis " : "") +
                     std::to_string(*across.axis) + " across, in cells of " +
                     (down.axis ? std::to_string(down.cell) + " x " : "") + std::to_string(across.cell) +
                     " (# all, + some):";
  const auto size = [](const Map::Direction& way, std::int64_t cell) {
    return std::min(way.cell, way.extent - cell * way.cell);
  };
  const auto folded = elements / down.extent / across.extent;
  for (std::int64_t row = 0; row < down.cells(); ++row) {
    const auto label = down.axis ? std::to_string(row * down.cell) : "";
    text += "\n  " + std::string(std::to_string(down.extent).size() - label.size(), ' ') + label + ' ';
    for (std::int64_t column = 0; column < across.cells(); ++column) {
      const auto count = static_cast<std::int64_t>(counts[row * across.cells() + column]);
      text += count == 0 ? '.' : count == size(down, row) * size(across, column) * folded ? '#' : '+';
    }
  }
  return text;
}

}  // namespace

std::string show(double value) { return digits(value, std::chars_format::general, 4); }

std::string show_at_least(double value) {
  return show(value == trunc(value) && value < 1e4 ? value : value * 1.0006);
}

std::string show(const Shape& shape) { return "(" + listed(shape) + (shape.size() == 1 ? ",)" : ")"); }

std::string describe(const Survey& found, const Pair& pair, const Shape& shape, const char* name_of_error) {
  if (found.count == 0) return "";
  std::string text = "\nthe worst:";
  for (const Mismatch& one : found.worst) {
    text += "\n  [" + listed(one.index) + "]  reference " +
            show_element(one.reference, pair.sides[reference_side].type) + "  actual " +
            show_element(one.actual, pair.sides[actual_side].type);
    if (is_finite(one.reference) && is_finite(one.actual))
      text += std::string("  ") + name_of_error + " " + show(one.error);
  }
  for (const auto& [name, counts] : {std::pair("NaN", found.nans), std::pair("infinite", found.infinities)}) {
    if (counts[0] + counts[1] == 0) continue;
    text += std::string("\n") + name + " among them: " + std::to_string(counts[reference_side]) +
            " in the reference, " + std::to_string(counts[actual_side]) + " in the actual";
  }
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1)
      text +=
          "\nalong axis " + std::to_string(axis) + ": " + describe_spread(found.spreads[axis], shape[axis]);
  }
  return text + draw(found.map, pair.count());
}

}  // namespace testbay::compare
