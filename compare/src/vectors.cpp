#include "vectors.hpp"

#ifdef __F16C__
#include <immintrin.h>
#endif

#ifndef TESTBAY_LOOPS
#define TESTBAY_LOOPS baseline_loops
#endif

namespace testbay::compare {
namespace {

#ifdef __AVX2__
constexpr int vector_bytes = 32;
#else
constexpr int vector_bytes = 16;
#endif

template <class Real>
struct VectorOf {
  using Vector [[gnu::vector_size(vector_bytes)]] = Real;
  static constexpr int lanes = vector_bytes / sizeof(Real);
};

template <class Real>
void load(Type type, const void* data, std::int64_t offset, std::int64_t stride, int count,
          Real* __restrict into) {
  int done = 0;
#ifdef __F16C__
  if constexpr (std::is_same_v<Real, float>) {
    for (; type == Type::float16 && stride == 1 && done + 8 <= count; done += 8)
      _mm256_storeu_ps(into + done, _mm256_cvtph_ps(stored_at<__m128i>(
                                        static_cast<const std::uint16_t*>(data) + offset + done, 0)));
  }
#endif
  with_reader(type, data, [=](const auto& read) {
    if (stride == 1) {  // apart, so that the compiler makes vector code of it
      for (int i = done; i < count; ++i) into[i] = static_cast<Real>(read(offset + i));
    } else {
      for (int i = 0; i < count; ++i) into[i] = static_cast<Real>(read(offset + i * stride));
    }
  });
}

template <class Real>
void cast(Real* values, int count, const Grid& grid) {
  using Vector = typename VectorOf<Real>::Vector;
  const Grid copy = grid;  // which the stores cannot be taken to change
  for (int i = 0; i < count; i += VectorOf<Real>::lanes) {
    const Vector rounded = round_to(stored_at<Vector>(values + i, 0), copy);
    memcpy(values + i, &rounded, sizeof rounded);
  }
}

template <class Real>
bool add(const Real* reference, const Real* actual, int count, const Terms& terms, Sums& sums) {
  using Vector = typename VectorOf<Real>::Vector;
  constexpr int lanes = VectorOf<Real>::lanes;
  return with_pass(terms.pass, [&](auto pass) {
    const QuickRule<decltype(pass)::value, Vector> rule(terms);
    // Two, so that an addition need not wait for the one before it.
    QuickSums<Vector> even;
    QuickSums<Vector> odd;
    for (int i = 0; i < count; i += 2 * lanes) {
      rule.add(stored_at<Vector>(reference + i, 0), stored_at<Vector>(actual + i, 0), even);
      rule.add(stored_at<Vector>(reference + i, 1), stored_at<Vector>(actual + i, 1), odd);
    }
    const QuickSums<Vector> both{even.squares + odd.squares, even.other + odd.other,
                                 larger(even.largest, odd.largest), even.doubt + odd.doubt};
    Sums block;
    for (int lane = 0; lane < lanes; ++lane) {
      if (both.doubt[lane] != 0) return false;
      block.add({both.squares[lane], both.other[lane], both.largest[lane], 0});
    }
    sums.add(block);
    return true;
  });
}

}  // namespace

const InstructionSet TESTBAY_LOOPS = {{load<float>, cast<float>, add<float>},
                                      {load<double>, cast<double>, add<double>}};

}  // namespace testbay::compare
