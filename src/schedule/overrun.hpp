// By how much the jobs of a file are taking longer than their history says. After an edit to a kernel that is
// compiled on first use, tests that took milliseconds can each take seconds.
#pragma once

#include <algorithm>
#include <cstddef>

namespace testbay {

class Overrun {
 public:
  void add(double seconds, double expected) {
    total_ += seconds - expected;
    largest_ = std::max(largest_, seconds - expected);
    ++jobs_;
  }

  // What to add to the history of each job that is left. The worst job does not count, since it may have
  // compiled or loaded what the others use.
  double each() const {
    const double rest = total_ - largest_;
    return rest < least_seconds ? 0 : rest / static_cast<double>(jobs_ - 1);
  }

 private:
  // Less says more of the machine's load than of the tests.
  static constexpr double least_seconds = 1;

  double total_ = 0;
  double largest_ = 0;
  std::size_t jobs_ = 0;
};

}  // namespace testbay
