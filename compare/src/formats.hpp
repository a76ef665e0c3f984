// The element types: how their bits are read, and how a number is rounded to one. For the host and the GPU.
//
// `Real` is a float or a double, or on the host a vector of them.
#pragma once

#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#include "testbay/compare.hpp"

// Always inlined, since a copy that was compiled for one instruction set must not serve the others.
#ifdef __CUDACC__
#include <cuda_fp16.h>
#define TESTBAY_SHARED __host__ __device__ __forceinline__
#else
#define TESTBAY_SHARED inline __attribute__((always_inline))
#endif

namespace testbay::compare {

constexpr double infinite = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

template <class To, class From>
TESTBAY_SHARED To bits_as(From from) {
  To to;
  // NOLINTNEXTLINE(bugprone-sizeof-expression): `To` can be a pointer
  memcpy(static_cast<void*>(&to), static_cast<const void*>(&from), sizeof(To));
  return to;
}

template <class Real>
struct Lanes {
  using Bits = decltype(Real{} < Real{});
  using Scalar = std::decay_t<decltype(Real{}[0])>;
};
template <>
struct Lanes<float> {
  using Bits = std::int32_t;
  using Scalar = float;
};
template <>
struct Lanes<double> {
  using Bits = std::int64_t;
  using Scalar = double;
};

template <class Real>
TESTBAY_SHARED Real splat(double value) {
  return static_cast<typename Lanes<Real>::Scalar>(value) - Real{};
}

template <class Real>
TESTBAY_SHARED Real magnitude(Real x) {
  using Bits = typename Lanes<Real>::Bits;
  return bits_as<Real>(bits_as<Bits>(x) & ~bits_as<Bits>(splat<Real>(-0.0)));
}

// The power of two at or below |x|; 0 for a subnormal.
template <class Real>
TESTBAY_SHARED Real binade(Real x) {
  using Bits = typename Lanes<Real>::Bits;
  return bits_as<Real>(bits_as<Bits>(x) & bits_as<Bits>(splat<Real>(infinite)));
}

// Each gives `b` if either is a NaN.
template <class Real>
TESTBAY_SHARED Real larger(Real a, Real b) {
  return a > b ? a : b;
}
template <class Real>
TESTBAY_SHARED Real smaller(Real a, Real b) {
  return a < b ? a : b;
}

// As `larger`, for a floor that is never a NaN. That is one instruction on the GPU, and not two.
template <class Real>
TESTBAY_SHARED Real at_least(Real x, Real floor) {
#ifdef __CUDA_ARCH__
  return fmaxf(x, floor);
#else
  return larger(x, floor);
#endif
}

// Within 2 ULPs, for a divisor between 2^-126 and 2^126. Exact division would leave the GPU's memory waiting.
template <class Real>
TESTBAY_SHARED Real quotient(Real dividend, Real divisor) {
#ifdef __CUDA_ARCH__
  float reciprocal;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(reciprocal) : "f"(divisor));
  return dividend * reciprocal;
#else
  return dividend / divisor;
#endif
}

// The numbers that a floating-point type has.
struct Grid {
  double epsilon = 0;  // the step at 1; 0 for an integer type
  double least_normal = 0;
  double largest = 0;
  double overflow = 0;  // what a larger number becomes
};

// To nearest, and on a tie to even. The grid must be coarser than Real's.
template <class Real>
TESTBAY_SHARED Real round_to(Real x, const Grid& grid) {
  constexpr double own_steps = sizeof(typename Lanes<Real>::Scalar) == 4 ? 0x1p23 : 0x1p52;
  const Real size = smaller(splat<Real>(2 * grid.largest), magnitude(x));
  const Real shift =
      larger(binade(size), splat<Real>(grid.least_normal)) * splat<Real>(grid.epsilon * own_steps);
  Real rounded = (size + shift) - shift;
  rounded = rounded > splat<Real>(grid.largest) ? splat<Real>(grid.overflow) : rounded;
  return x < Real{} ? -rounded : rounded;
}

enum class Specials { ieee, nan_at_top, nan_at_minus_zero, none };

template <int exponent_bits, int fraction_bits, int bias, Specials specials>
TESTBAY_SHARED float decode_small(std::uint32_t code) {
  constexpr std::uint32_t sign = 1U << (exponent_bits + fraction_bits);
  constexpr std::uint32_t top = sign - (1U << fraction_bits);
  constexpr std::uint32_t infinity = 0x7f800000;
  constexpr std::uint32_t nan = 0x7fc00000;
  constexpr float least_step = 1.0F / static_cast<float>(1U << (bias + fraction_bits - 1));
  const std::uint32_t rest = code & (sign - 1);
  const auto subnormal =
      bits_as<std::uint32_t>(static_cast<float>(static_cast<std::int32_t>(rest)) * least_step);
  std::uint32_t bits =
      (rest >> fraction_bits) == 0 ? subnormal : (rest << (23 - fraction_bits)) + ((127 - bias) << 23);
  if (specials == Specials::ieee) bits = rest < top ? bits : (rest == top ? infinity : nan);
  if (specials == Specials::nan_at_top) bits = rest == sign - 1 ? nan : bits;
  if (specials == Specials::nan_at_minus_zero) bits = code == sign ? nan : bits;
  return bits_as<float>(bits | ((code & sign) << (31 - exponent_bits - fraction_bits)));
}

template <Type type>
TESTBAY_SHARED float decode(std::uint32_t code) {
  if constexpr (type == Type::bfloat16) return bits_as<float>(code << 16U);
#ifdef __CUDA_ARCH__
  if constexpr (type == Type::float16)
    return __half2float(__ushort_as_half(static_cast<unsigned short>(code)));
#else
  if constexpr (type == Type::float16) return decode_small<5, 10, 15, Specials::ieee>(code);
#endif
  if constexpr (type == Type::float8_e4m3fn) return decode_small<4, 3, 7, Specials::nan_at_top>(code);
  if constexpr (type == Type::float8_e4m3fnuz)
    return decode_small<4, 3, 8, Specials::nan_at_minus_zero>(code);
  if constexpr (type == Type::float8_e5m2) return decode_small<5, 2, 15, Specials::ieee>(code);
  if constexpr (type == Type::float8_e5m2fnuz)
    return decode_small<5, 2, 16, Specials::nan_at_minus_zero>(code);
  if constexpr (type == Type::float4_e2m1) return decode_small<2, 1, 1, Specials::none>(code);
}

// By memcpy on the host, since a file's tensors need not be aligned.
template <class Stored>
TESTBAY_SHARED Stored stored_at(const void* data, std::int64_t index) {
#ifdef __CUDA_ARCH__
  return static_cast<const Stored*>(data)[index];
#else
  Stored value;
  memcpy(&value, static_cast<const char*>(data) + index * static_cast<std::int64_t>(sizeof value),
         sizeof value);
  return value;
#endif
}

// Calls `use` with a function that reads the real part of the element at an index, as a type that holds it
// exactly.
template <class Use>
TESTBAY_SHARED void with_reader(Type type, const void* data, const Use& use) {
  using Index = std::int64_t;
  using Byte = std::uint8_t;
  using Half = std::uint16_t;
  switch (type) {
    case Type::float64: return use([=](Index i) { return stored_at<double>(data, i); });
    case Type::float32: return use([=](Index i) { return stored_at<float>(data, i); });
    case Type::float16: return use([=](Index i) { return decode<Type::float16>(stored_at<Half>(data, i)); });
    case Type::bfloat16:
      return use([=](Index i) { return decode<Type::bfloat16>(stored_at<Half>(data, i)); });
    case Type::float8_e4m3fn:
      return use([=](Index i) { return decode<Type::float8_e4m3fn>(stored_at<Byte>(data, i)); });
    case Type::float8_e4m3fnuz:
      return use([=](Index i) { return decode<Type::float8_e4m3fnuz>(stored_at<Byte>(data, i)); });
    case Type::float8_e5m2:
      return use([=](Index i) { return decode<Type::float8_e5m2>(stored_at<Byte>(data, i)); });
    case Type::float8_e5m2fnuz:
      return use([=](Index i) { return decode<Type::float8_e5m2fnuz>(stored_at<Byte>(data, i)); });
    case Type::float4_e2m1:
      return use(
          [=](Index i) { return decode<Type::float4_e2m1>(stored_at<Byte>(data, i >> 1) >> ((i & 1) * 4)); });
    case Type::complex64: return use([=](Index i) { return stored_at<float>(data, 2 * i); });
    case Type::complex128: return use([=](Index i) { return stored_at<double>(data, 2 * i); });
    case Type::int8: return use([=](Index i) { return stored_at<std::int8_t>(data, i); });
    case Type::int16: return use([=](Index i) { return stored_at<std::int16_t>(data, i); });
    case Type::int32: return use([=](Index i) { return stored_at<std::int32_t>(data, i); });
    case Type::int64: return use([=](Index i) { return stored_at<std::int64_t>(data, i); });
    case Type::uint8: return use([=](Index i) { return stored_at<Byte>(data, i); });
    case Type::uint16: return use([=](Index i) { return stored_at<Half>(data, i); });
    case Type::uint32: return use([=](Index i) { return stored_at<std::uint32_t>(data, i); });
    case Type::uint64: return use([=](Index i) { return stored_at<std::uint64_t>(data, i); });
    case Type::boolean: return use([=](Index i) { return stored_at<Byte>(data, i) != 0 ? 1 : 0; });
  }
}

// Any element, exactly.
struct Number {
  double real = 0;
  double imaginary = 0;
  double rest = 0;  // the part of a 64-bit integer that `real` cannot hold
};

TESTBAY_SHARED Number number_at(Type type, const void* data, std::int64_t index) {
  Number number;
  with_reader(type, data, [&](const auto& read) {
    const auto value = read(index);
    number.real = static_cast<double>(value);
    if constexpr (std::is_integral_v<decltype(value)> && sizeof value == 8) {
      const auto low = value & 0xfff;
      number.rest = (static_cast<double>(value - low) - number.real) + static_cast<double>(low);
    }
  });
  if (type == Type::complex64) number.imaginary = stored_at<float>(data, 2 * index + 1);
  if (type == Type::complex128) number.imaginary = stored_at<double>(data, 2 * index + 1);
  return number;
}

}  // namespace testbay::compare
