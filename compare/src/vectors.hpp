// The host's inner loops. vectors.cpp is compiled once for each instruction set.
#pragma once

#include "rules.hpp"

namespace testbay::compare {

// A block's length is a multiple of this. Zeros fill the last one, and add nothing under any rule.
constexpr int most_lanes = 16;

template <class Real>
struct Loops {
  void (*load)(Type type, const void* data, std::int64_t offset, std::int64_t stride, int count, Real* into);
  void (*cast)(Real* values, int count, const Grid& grid);
  // Returns false, and adds nothing, unless it is sure that they all match.
  bool (*add)(const Real* reference, const Real* actual, int count, const Terms& terms, Sums& sums);
};

struct InstructionSet {
  Loops<float> single;
  Loops<double> twice;
};

extern const InstructionSet baseline_loops;
extern const InstructionSet avx2_loops;

}  // namespace testbay::compare
