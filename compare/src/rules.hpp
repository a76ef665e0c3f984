// The element rules, for the host and the GPU.
//
// Each is here in two forms. The quick form works in the elements' own precision, on vectors, and says only
// whether it is sure that they match. The exact form works in double precision, and decides the rest.
#pragma once

#include <cmath>

#include "formats.hpp"

namespace testbay::compare {

// One reading of the tensors. Triton's rule takes two: `size`, of the reference alone, and then `relative`.
enum class Pass : int { close, ulps, size, relative, similar };

// What the reference goes through first, as Triton's rule has it for one-byte types.
enum class Cast : int { none, to_grid, to_integer, to_boolean };

struct Terms {
  Pass pass = Pass::close;
  double atol = 0;
  double rtol = 0;
  double limit = 0;  // of an element's error: in steps, or relative
  double scale = 1;  // a power of two that keeps squares within range
  double floor = 0;  // of what an error is relative to, after scaling
  Grid grid;         // of the steps, or of the cast
  Cast cast = Cast::none;
  bool equal_nan = false;
};

// The squares are of the reference (`size`), of the relative errors (`relative`) or of the differences
// (`similar`). `other` has those of the mismatches (`relative`), or of both tensors (`similar`).
struct Sums {
  double squares = 0;
  double other = 0;
  double largest = 0;  // finite magnitude; under `relative`, error
  std::uint64_t mismatches = 0;

  TESTBAY_SHARED void add(const Sums& more) {
    squares += more.squares;
    other += more.other;
    largest = larger(more.largest, largest);
    mismatches += more.mismatches;
  }
};

template <class Real>
struct QuickSums {
  Real squares{};
  Real other{};
  Real largest{};
  Real doubt{};  // not zero if the sums must be made again, exactly
};

template <Pass pass, class Real>
class QuickRule {
 public:
  TESTBAY_SHARED explicit QuickRule(const Terms& terms)
      : atol_(splat<Real>(terms.atol * margin)),
        rtol_(splat<Real>(terms.rtol * margin)),
        limit_(splat<Real>(pass == Pass::ulps ? terms.limit * terms.grid.epsilon : terms.limit * margin)),
        scale_(splat<Real>(terms.scale)),
        floor_(splat<Real>(pass == Pass::ulps ? terms.grid.least_normal : larger(terms.floor, 0x1p-100))) {
    if constexpr (pass == Pass::relative) {
      // A floor, as a reference of zeros has, or a limit can be below this type's range.
      const bool is_in_range = terms.floor > 0x1p-99 && terms.limit > 0x1p-60;
      limit_ = splat<Real>(is_in_range ? smaller(terms.limit * margin, 0x1p60) : 0);
      doubts_any_ = splat<Real>(is_in_range ? 0 : 1);
    }
  }

  TESTBAY_SHARED void add(Real reference, Real actual, QuickSums<Real>& sums) const {
    const Real zero{};
    const Real infinity = splat<Real>(infinite);
    const Real size = magnitude(reference) < infinity ? magnitude(reference) : zero;
    if constexpr (pass == Pass::size) {
      sums.squares += (size * scale_) * (size * scale_);
      sums.largest = at_least(size, sums.largest);
      return;
    }
    const Real difference = reference == actual ? zero : magnitude(actual - reference);
    if constexpr (pass == Pass::relative) {
      const Real error = quotient(difference * scale_, at_least(size * scale_, floor_));
      sums.squares += error * error;
      sums.largest = at_least(error, sums.largest);
      sums.doubt = error + difference * doubts_any_ <= limit_ ? sums.doubt : infinity;
      return;
    }
    Real bound = infinity;
    if constexpr (pass == Pass::close) {
      bound = atol_ + rtol_ * size;
      sums.largest = at_least(size, sums.largest);
    } else if constexpr (pass == Pass::ulps) {
      const Real nearer = (reference < zero) == (actual < zero) ? smaller(size, magnitude(actual)) : zero;
      bound = limit_ * at_least(binade(nearer), floor_);
    } else if constexpr (pass == Pass::similar) {
      const Real other = magnitude(actual) < infinity ? magnitude(actual) : zero;
      sums.squares += (difference * scale_) * (difference * scale_);
      sums.other += (size * scale_) * (size * scale_) + (other * scale_) * (other * scale_);
      sums.largest = at_least(at_least(size, other), sums.largest);
    }
    const Real if_within = difference < infinity ? sums.doubt : infinity;
    sums.doubt = difference <= bound ? if_within : infinity;
  }

 private:
  // Leaves what rounding could decide either way to the exact form.
  static constexpr double margin = 1 - 0x1p-20;

  Real atol_;
  Real rtol_;
  Real limit_;
  Real scale_;
  Real floor_;
  Real doubts_any_{};  // 1 if only equal elements are sure to match
};

TESTBAY_SHARED bool is_nan(const Number& x) { return x.real != x.real || x.imaginary != x.imaginary; }
TESTBAY_SHARED bool is_finite(const Number& x) {
  return magnitude(x.real) < infinite && magnitude(x.imaginary) < infinite;
}
TESTBAY_SHARED double length(double real, double imaginary) {
  return imaginary == 0 ? magnitude(real) : hypot(real, imaginary);
}
TESTBAY_SHARED double size_of(const Number& x, double scale = 1) {
  return length(x.real * scale, x.imaginary * scale);
}

TESTBAY_SHARED double distance(const Number& a, const Number& b, double scale = 1) {
  return length((a.real * scale - b.real * scale) + (a.rest - b.rest) * scale,
                a.imaginary * scale - b.imaginary * scale);
}

// A fraction where one of them lies between the grid's numbers.
TESTBAY_SHARED double steps_between(double a, double b, const Grid& grid) {
  const double binade_a = larger(binade(a), grid.least_normal);
  const double binade_b = larger(binade(b), grid.least_normal);
  const double within_a = magnitude(a) / binade_a;
  const double within_b = magnitude(b) / binade_b;
  if ((a < 0) == (b < 0))
    return magnitude((ilogb(binade_a) - ilogb(binade_b) + within_a - 1) - (within_b - 1)) / grid.epsilon;
  return (ilogb(binade_a) + ilogb(binade_b) - 2 * ilogb(grid.least_normal) + within_a + within_b) /
         grid.epsilon;
}

TESTBAY_SHARED Number after_cast(Number reference, const Terms& terms) {
  if (terms.cast == Cast::to_grid) return {round_to(reference.real, terms.grid), reference.imaginary};
  if (terms.cast == Cast::to_integer) return {trunc(reference.real), reference.imaginary};
  if (terms.cast == Cast::to_boolean && !is_nan(reference)) return {size_of(reference) > 0 ? 1.0 : 0.0};
  return reference;
}

struct Judgement {
  bool matches = true;
  double error = 0;  // in the rule's own measure; infinite where either is not finite
};

TESTBAY_SHARED Judgement judge(const Number& reference, const Number& actual, const Terms& terms) {
  if (!is_finite(reference) || !is_finite(actual)) {
    const bool is_same = reference.real == actual.real && reference.imaginary == actual.imaginary;
    if (is_same || (terms.equal_nan && is_nan(reference) && is_nan(actual))) return {};
    return {false, infinite};
  }
  double error = distance(reference, actual, terms.scale);
  if (terms.pass == Pass::close) return {error <= terms.atol + terms.rtol * size_of(reference), error};
  if (terms.pass == Pass::similar) return {true, error};
  if (terms.pass == Pass::relative && error > 0)
    error /= larger(size_of(reference, terms.scale), terms.floor);
  if (terms.pass == Pass::ulps && terms.grid.epsilon > 0) {
    error = larger(steps_between(reference.real, actual.real, terms.grid),
                   steps_between(reference.imaginary, actual.imaginary, terms.grid));
  }
  return {error <= terms.limit, error};
}

// The reference has been through `after_cast`.
TESTBAY_SHARED void add_exactly(const Number& reference, const Number& actual, const Terms& terms,
                                Sums& sums) {
  const double size = is_finite(reference) ? size_of(reference) : 0;
  const double scaled = size * terms.scale;
  if (terms.pass != Pass::relative) sums.largest = larger(size, sums.largest);
  if (terms.pass == Pass::size) {
    sums.squares += scaled * scaled;
    return;
  }
  const Judgement judged = judge(reference, actual, terms);
  sums.mismatches += judged.matches ? 0 : 1;
  if (terms.pass == Pass::relative) {
    (judged.matches ? sums.squares : sums.other) += judged.error * judged.error;
    sums.largest = larger(judged.error, sums.largest);
  } else if (terms.pass == Pass::similar && is_finite(reference) && is_finite(actual)) {
    sums.squares += judged.error * judged.error;
    sums.other += scaled * scaled + size_of(actual, terms.scale) * size_of(actual, terms.scale);
    sums.largest = larger(size_of(actual), sums.largest);
  }
}

// Calls `use` with the pass as a constant.
template <class Use>
TESTBAY_SHARED auto with_pass(Pass pass, const Use& use) {
  switch (pass) {
    case Pass::close: return use(std::integral_constant<Pass, Pass::close>());
    case Pass::ulps: return use(std::integral_constant<Pass, Pass::ulps>());
    case Pass::size: return use(std::integral_constant<Pass, Pass::size>());
    case Pass::relative: return use(std::integral_constant<Pass, Pass::relative>());
    case Pass::similar: break;
  }
  return use(std::integral_constant<Pass, Pass::similar>());
}

}  // namespace testbay::compare
