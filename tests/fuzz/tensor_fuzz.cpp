// .npy and .safetensors files, and the comparison of what they hold.
#include <array>

#include "target.hpp"
#include "tensors/tensor_file.hpp"

namespace testbay::fuzz {
namespace {

using compare::Rule;
using compare::View;

void check_pair(const View& reference, const View& actual, const Rule& rule) {
  const auto result = compare::check(reference, actual, rule);
  require(result.passed == result.report.empty(), "a failure has a report, and a pass has none");
  require(result.mismatches <= result.elements, "no element counts twice");
  require(!result.passed || result.mismatches == 0, "a pass has no mismatch");
  if (rule.kind != Rule::Kind::exact) return;
  require(compare::check(actual, reference, rule).mismatches == result.mismatches, "equality is symmetric");
}

void check_tensors(std::string_view input) {
  const std::array rules = {Rule::exact(), Rule::close(), Rule::ulps(2), Rule::relative(), Rule::similar()};
  const Rule& rule = rules.at(take_choice(input, rules.size()));
  const auto tensors = parse_tensor_file(input);
  // The same layout over other bytes. A vector has no spare byte at its end, so a read past it is caught.
  const std::vector<char> reversed(input.rbegin(), input.rend());
  const View* previous = nullptr;
  for (const auto& [name, view] : tensors) {
    require(compare::check(view, view, rule.with_equal_nan()).passed, "a tensor matches itself");
    View other = view;
    other.data = reversed.data() + (static_cast<const char*>(view.data) - input.data());
    check_pair(view, other, rule);
    if (previous != nullptr) check_pair(*previous, view, rule);
    previous = &view;
  }
}

const Target tensor_target("tensor", check_tensors);

}  // namespace
}  // namespace testbay::fuzz
