// What the Python package calls, through ctypes, so that one library serves every version of Python.
// python/testbay/testing/_library.py is the other half.
#include <algorithm>
#include <stdexcept>

#include "types.hpp"

namespace {

using namespace testbay::compare;

// The address, the type, the memory, the stream, the number of axes, the shape and the strides.
View unpack(const std::int64_t* words) {
  const std::int64_t* shape = words + 5;
  const std::int64_t* strides = shape + words[4];
  return {bits_as<const void*>(words[0]), static_cast<Type>(words[1]),   {shape, strides},
          {strides, strides + words[4]},  static_cast<Memory>(words[2]), bits_as<void*>(words[3])};
}

// The kind, the two tolerances (NaN for the default), equal_nan, the budget and the threads.
Rule unpack(const double* numbers) {
  const auto given = [](double value) { return value == value ? std::optional(value) : std::nullopt; };
  return {static_cast<Rule::Kind>(numbers[0]),
          given(numbers[1]),
          given(numbers[2]),
          numbers[3] != 0,
          static_cast<std::uint64_t>(numbers[4]),
          static_cast<unsigned>(numbers[5])};
}

}  // namespace

// Fills in the status (1 passed, 0 failed, -1 a wrong argument, -2 another error), the elements, the
// mismatches and the two errors. Returns the report or the warning, which is good until the thread's next
// call.
extern "C" [[gnu::visibility("default")]] const char* testbay_check(const std::int64_t* reference,
                                                                    const std::int64_t* actual,
                                                                    const double* rule, double* figures) {
  thread_local std::string text;
  try {
    const Result result = check(unpack(reference), unpack(actual), unpack(rule));
    const std::array all = {result.passed ? 1.0 : 0.0, static_cast<double>(result.elements),
                            static_cast<double>(result.mismatches), result.max_error, result.rms_error};
    std::copy(all.begin(), all.end(), figures);
    text = result.passed ? result.warning : result.report;
  } catch (const std::exception& error) {
    figures[0] = dynamic_cast<const std::invalid_argument*>(&error) != nullptr ? -1 : -2;
    text = error.what();
  }
  return text.c_str();
}

// The nearest number that a floating-point type has. Other types leave the value as it is.
extern "C" [[gnu::visibility("default")]] double testbay_round(int type, double value) {
  const Grid& grid = info_of(static_cast<Type>(type)).grid;
  return grid.epsilon >= grid_of_float.epsilon && magnitude(value) <= grid.largest ? round_to(value, grid)
                                                                                   : value;
}
