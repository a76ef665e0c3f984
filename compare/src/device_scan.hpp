// What one thread of a kernel does. It is plain C++, so that it can be tested where there is no GPU.
#pragma once

#include "rules.hpp"

// Not inlined, so that its registers are not taken from the loops that seldom call it.
#ifdef __CUDACC__
#define TESTBAY_APART __host__ __device__ __noinline__ inline
#else
#define TESTBAY_APART inline
#endif

namespace testbay::compare {

constexpr int threads_per_block = 256;
constexpr int blocks_per_processor = 4;
constexpr int most_device_axes = 8;
constexpr int group_length = 8;  // elements that a thread reads at once

// A kernel's one argument. Sides are indexed as in layout.hpp.
struct DeviceJob {
  Terms terms;
  const void* data[2];
  Type types[2];
  int bits[2];
  int axes;
  std::int64_t extents[most_device_axes];
  std::int64_t strides[most_device_axes][2];
  std::int64_t count;
  bool fits_float;
  Sums* results;  // one for each block
};

struct alignas(16) Group {
  struct alignas(16) Words {
    std::uint32_t words[4];
  } halves[2];
};

TESTBAY_SHARED Group read_group(const void* data, int bits, std::int64_t group) {
  struct alignas(8) Bytes {
    std::uint32_t words[2];
  };
  Group read{};
  if (bits == 8) {
    const auto bytes = stored_at<Bytes>(data, group);
    read.halves[0] = {{bytes.words[0], bytes.words[1], 0, 0}};
  } else {
    read.halves[0] = stored_at<Group::Words>(data, bits == 32 ? 2 * group : group);
    if (bits == 32) read.halves[1] = stored_at<Group::Words>(data, 2 * group + 1);
  }
  return read;
}

TESTBAY_SHARED void decode_group(const Group& group, Type type, float (&values)[group_length]) {
  // A piece at a time and by constant indices, so that all of it stays in registers.
  const auto each = [&](int bits, const auto& value_of) {
    for (int i = 0; i < group_length; ++i) {
      const int word = i * bits / 32;
      values[i] =
          value_of((group.halves[word / 4].words[word % 4] >> (i * bits % 32)) & (~0U >> (32 - bits)));
    }
  };
  using Code = std::uint32_t;
  switch (type) {
    case Type::float32: return each(32, [](Code code) { return bits_as<float>(code); });
    case Type::bfloat16: return each(16, [](Code code) { return decode<Type::bfloat16>(code); });
    case Type::float16: return each(16, [](Code code) { return decode<Type::float16>(code); });
    case Type::float8_e4m3fn: return each(8, [](Code code) { return decode<Type::float8_e4m3fn>(code); });
    default: return each(8, [](Code code) { return decode<Type::float8_e5m2>(code); });
  }
}

// The types that `decode_group` has.
constexpr bool can_group(Type type) {
  return type == Type::float32 || type == Type::bfloat16 || type == Type::float16 ||
         type == Type::float8_e4m3fn || type == Type::float8_e5m2;
}

TESTBAY_APART Sums sums_of_one(const DeviceJob& job, std::int64_t in_reference, std::int64_t in_actual) {
  const Number reference = after_cast(number_at(job.types[0], job.data[0], in_reference), job.terms);
  Sums sums;
  add_exactly(reference,
              job.terms.pass == Pass::size ? Number{} : number_at(job.types[1], job.data[1], in_actual),
              job.terms, sums);
  return sums;
}

template <Pass pass, int count>
TESTBAY_SHARED void add_all(const QuickRule<pass, float>& rule, const Terms& terms, float (&reference)[count],
                            const float (&actual)[count], QuickSums<float>& sums) {
  const bool may_cast = pass == Pass::size || pass == Pass::relative;
  if (may_cast && terms.cast == Cast::to_grid) {
    for (float& value : reference) value = round_to(value, terms.grid);
  }
  for (int i = 0; i < count; ++i) rule.add(reference[i], actual[i], sums);
}

// Keeps a thread's sums: those of the quick form as floats, and the rest exactly.
template <Pass pass>
class ThreadSums {
 public:
  TESTBAY_SHARED explicit ThreadSums(const Terms& terms) : terms_(terms), rule_(terms) {}

  // Returns false, and adds nothing, unless it is sure that they all match.
  template <int count>
  TESTBAY_SHARED bool add_quickly(float (&reference)[count], const float (&actual)[count]) {
    QuickSums<float> next = quick_;
    add_all(rule_, terms_, reference, actual, next);
    if (next.doubt == 0) quick_ = next;
    return next.doubt == 0;
  }

  TESTBAY_SHARED void add(const Sums& more) { exact_.add(more); }

  TESTBAY_SHARED Sums total() const {
    Sums sums = exact_;
    sums.add({quick_.squares, quick_.other, quick_.largest, 0});
    return sums;
  }

 private:
  const Terms& terms_;
  QuickRule<pass, float> rule_;
  QuickSums<float> quick_;
  Sums exact_;
};

struct Values {
  float reference[group_length];
  float actual[group_length];
};

template <Pass pass>
TESTBAY_SHARED Values values_of(const DeviceJob& job, std::int64_t group) {
  // Both are asked for before either is used, so that the two reads overlap.
  const Group of_reference = read_group(job.data[0], job.bits[0], group);
  const Group of_actual = pass == Pass::size ? Group{} : read_group(job.data[1], job.bits[1], group);
  Values values{};
  decode_group(of_reference, job.types[0], values.reference);
  if (pass != Pass::size) decode_group(of_actual, job.types[1], values.actual);
  return values;
}

template <Pass pass>
TESTBAY_APART Sums scan_groups_with_care(const DeviceJob& job, std::int64_t thread, std::int64_t threads) {
  ThreadSums<pass> sums(job.terms);
  for (std::int64_t group = thread; group < job.count / group_length; group += threads) {
    Values values = values_of<pass>(job, group);
    if (sums.add_quickly(values.reference, values.actual)) continue;
    for (std::int64_t i = group * group_length; i < (group + 1) * group_length; ++i)
      sums.add(sums_of_one(job, i, i));
  }
  return sums.total();
}

// For tensors that are contiguous, aligned to 16 bytes, and of types that `can_group` accepts. The loop has
// no call in it, which would cost it registers. A thread that ends in doubt reads its groups again.
template <Pass pass>
TESTBAY_SHARED Sums scan_in_groups(const DeviceJob& job, std::int64_t thread, std::int64_t threads) {
  const QuickRule<pass, float> rule(job.terms);
  const std::int64_t groups = job.count / group_length;
  QuickSums<float> quick;
  std::int64_t group = thread;
  // With one tensor to read, a thread needs two groups on their way to keep the memory busy.
  for (; pass == Pass::size && group + threads < groups; group += 2 * threads) {
    const Group first = read_group(job.data[0], job.bits[0], group);
    const Group second = read_group(job.data[0], job.bits[0], group + threads);
    Values values{};
    decode_group(first, job.types[0], values.reference);
    add_all(rule, job.terms, values.reference, values.actual, quick);
    decode_group(second, job.types[0], values.reference);
    add_all(rule, job.terms, values.reference, values.actual, quick);
  }
  for (; group < groups; group += threads) {
    Values values = values_of<pass>(job, group);
    add_all(rule, job.terms, values.reference, values.actual, quick);
  }
  Sums sums = quick.doubt == 0 ? Sums{quick.squares, quick.other, quick.largest, 0}
                               : scan_groups_with_care<pass>(job, thread, threads);
  if (const std::int64_t i = groups * group_length + thread; i < job.count) sums.add(sums_of_one(job, i, i));
  return sums;
}

template <Pass pass>
TESTBAY_SHARED Sums scan_singly(const DeviceJob& job, std::int64_t thread, std::int64_t threads) {
  ThreadSums<pass> sums(job.terms);
  for (std::int64_t element = thread; element < job.count; element += threads) {
    std::int64_t offsets[2] = {0, 0};
    std::int64_t rest = element;
    for (int axis = job.axes - 1; axis >= 0; --axis) {
      const std::int64_t index = axis == 0 ? rest : rest % job.extents[axis];
      if (axis > 0) rest /= job.extents[axis];
      offsets[0] += index * job.strides[axis][0];
      offsets[1] += index * job.strides[axis][1];
    }
    float values[2][1] = {};
    for (int side = 0; side < (pass == Pass::size ? 1 : 2) && job.fits_float; ++side)
      with_reader(job.types[side], job.data[side],
                  [&](const auto& read) { values[side][0] = static_cast<float>(read(offsets[side])); });
    if (!job.fits_float || !sums.add_quickly(values[0], values[1]))
      sums.add(sums_of_one(job, offsets[0], offsets[1]));
  }
  return sums.total();
}

}  // namespace testbay::compare
