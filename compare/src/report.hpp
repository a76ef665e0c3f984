// The words of a failure.
#pragma once

#include <string>

#include "survey.hpp"

namespace testbay::compare {

// In a few digits.
std::string show(double value);
// The same, but never less than the value.
std::string show_at_least(double value);
// "(64, 3)".
std::string show(const Shape& shape);

// The worst elements, those that are not finite, and where they all lie. Each line starts with a newline.
std::string describe(const Survey& found, const Pair& pair, const Shape& shape, const char* name_of_error);

}  // namespace testbay::compare
