// Compares two tensors, on the host or on a GPU, without temporaries. See docs/comparison.md. Needs C++17.
#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace testbay::compare {

enum class Type : int {
  float64,
  float32,
  float16,
  bfloat16,
  float8_e4m3fn,
  float8_e4m3fnuz,
  float8_e5m2,
  float8_e5m2fnuz,
  float4_e2m1,  // two to a byte, the low half first; shapes and strides count halves
  complex64,
  complex128,
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
  boolean,
};

enum class Memory : int { host, cuda, hip };

using Shape = std::vector<std::int64_t>;

// Owns nothing.
struct View {
  const void* data = nullptr;
  Type type = Type::float32;
  Shape shape = {};
  Shape strides = {};  // in elements, of any sign; empty for row-major
  Memory memory = Memory::host;
  void* stream = nullptr;  // the work that is queued on it comes first
};

template <class Element>
constexpr Type type_of() {
  if constexpr (std::is_same_v<Element, double>)
    return Type::float64;
  else if constexpr (std::is_same_v<Element, float>)
    return Type::float32;
  else if constexpr (std::is_same_v<Element, std::complex<float>>)
    return Type::complex64;
  else if constexpr (std::is_same_v<Element, std::complex<double>>)
    return Type::complex128;
  else if constexpr (std::is_same_v<Element, bool>)
    return Type::boolean;
  else {
    static_assert(std::is_integral_v<Element>,
                  "name this type in the view, as in View{data, Type::bfloat16, {n}}");
    constexpr int size_class = sizeof(Element) == 8 ? 3 : static_cast<int>(sizeof(Element) / 2);
    return static_cast<Type>(static_cast<int>(std::is_signed_v<Element> ? Type::int8 : Type::uint8) +
                             size_class);
  }
}

template <class Element>
View on_host(const Element* data, Shape shape) {
  return {data, type_of<Element>(), std::move(shape)};
}

template <class Element>
View on_host(const std::vector<Element>& values) {
  return on_host(values.data(), {static_cast<std::int64_t>(values.size())});
}

template <class Element>
View on_cuda(const Element* data, Shape shape, void* stream = nullptr) {
  return {data, type_of<Element>(), std::move(shape), {}, Memory::cuda, stream};
}

// Under every rule an infinity matches only itself, and a NaN nothing, unless `equal_nan` is set.
struct Rule {
  enum class Kind : int { close, exact, ulps, relative, similar };

  // |actual - reference| <= atol + rtol * |reference|. What is not given is torch's default for the types.
  static Rule close(std::optional<double> atol = {}, std::optional<double> rtol = {}) {
    return {Kind::close, atol, rtol};
  }
  static Rule exact() { return {Kind::exact, {}, {}}; }
  // At most this many steps apart, in the coarser of the two types.
  static Rule ulps(double steps) { return {Kind::ulps, steps, {}}; }
  // Triton's: the error relative to max(|reference|, the reference's RMS) has at most this maximum and this
  // RMS.
  static Rule relative(std::optional<double> maxtol = {}, std::optional<double> rmstol = {}) {
    return {Kind::relative, maxtol, rmstol};
  }
  // DeepGEMM's: sum((actual - reference)^2) / sum(actual^2 + reference^2) <= limit.
  static Rule similar(std::optional<double> limit = {}) { return {Kind::similar, limit, {}}; }

  Rule with_equal_nan() const { return {kind, first, second, true, allowed_mismatches, threads}; }
  Rule allowing(std::uint64_t mismatches) const {
    return {kind, first, second, equal_nan, mismatches, threads};
  }

  Kind kind = Kind::close;
  // The tolerances, in the order in which the functions above take them.
  std::optional<double> first;
  std::optional<double> second;
  bool equal_nan = false;
  std::uint64_t allowed_mismatches = 0;
  unsigned threads = 0;  // on the host; 0 for one for each core
};

struct Result {
  bool passed = false;
  std::uint64_t elements = 0;
  std::uint64_t mismatches = 0;
  double max_error = 0;  // under `relative`
  double rms_error = 0;  // under `relative`; under `similar`, its ratio
  std::string report;    // why it failed and where the errors lie; empty for a pass
  std::string warning;   // why a pass proves little

  explicit operator bool() const { return passed; }
};

// Shapes that differ are a failure. Throws std::invalid_argument for a view or a rule that makes no sense,
// and std::runtime_error if a device fails.
Result check(const View& reference, const View& actual, const Rule& rule = {});

}  // namespace testbay::compare
