// Turns a rule into passes over the tensors, and their sums into a verdict.
#include <algorithm>
#include <stdexcept>

#include "chunks.hpp"
#include "drivers.hpp"
#include "host.hpp"
#include "report.hpp"

namespace testbay::compare {
namespace {

constexpr double usual_maxtol = 2e-2;
constexpr double usual_rmstol = 4e-3;
constexpr double usual_similarity = 1e-3;
// Triton's guard against dividing by zero, as a share of the reference's largest element.
constexpr double least_floor = 1e-30;

class Comparison {
 public:
  Comparison(const View& reference, const View& actual, const Rule& rule)
      : pair_(pair_of(reference, actual)),
        shape_(reference.shape),
        rule_(rule),
        reference_(info_of(reference.type)),
        actual_(info_of(actual.type)) {
    terms_.equal_nan = rule.equal_nan;
    result_.elements = pair_.count();
  }

  Result run() {
    result_.passed = true;
    if (result_.elements == 0) return result_;
    switch (rule_.kind) {
      case Rule::Kind::close:
        close(rule_.first.value_or(std::max(reference_.atol, actual_.atol)),
              rule_.second.value_or(std::max(reference_.rtol, actual_.rtol)));
        return result_;
      case Rule::Kind::exact: close(0, 0); return result_;
      case Rule::Kind::ulps: ulps(rule_.first.value_or(0)); return result_;
      case Rule::Kind::relative:
        relative(rule_.first.value_or(usual_maxtol), rule_.second.value_or(usual_rmstol));
        return result_;
      case Rule::Kind::similar: similar(rule_.first.value_or(usual_similarity)); return result_;
    }
    throw std::invalid_argument("the rule is of an unknown kind");
  }

 private:
  double elements() const { return static_cast<double>(result_.elements); }

  Sums scan(Pass pass) {
    terms_.pass = pass;
    std::optional<Sums> sums = scan_on_cuda(pair_, terms_);
    if (!sums)
      in_host_chunks(pair_, [&, &total = sums.emplace()](const Pair& chunk) {
        total.add(scan_on_host(chunk, terms_, rule_.threads));
      });
    result_.mismatches = sums->mismatches;
    result_.passed = sums->mismatches <= rule_.allowed_mismatches;
    return *sums;
  }

  // A second time, in the rare case that squares have overflowed or vanished.
  Sums scan_in_range(Pass pass) {
    const Sums sums = scan(pass);
    if (sums.largest == 0 || (sums.largest > 0x1p-30 && sums.largest < 0x1p40)) return sums;
    const int widest = pair_.width_for(terms_) == Width::single ? 126 : 1022;
    terms_.scale = std::ldexp(1.0, std::clamp(-std::ilogb(sums.largest), -widest, widest));
    return scan(pass);
  }

  void close(double atol, double rtol) {
    terms_.atol = atol;
    terms_.rtol = rtol;
    const double largest = scan(Pass::close).largest;
    const auto tolerance = "atol " + show(atol) + " and rtol " + show(rtol);
    if (result_.passed && largest > 0 && largest <= atol + rtol * largest) {
      result_.warning = "zeros would satisfy this tolerance: the reference's largest element is " +
                        show(largest) + ", with " + tolerance;
    }
    if (result_.passed) return;
    const Survey found = survey(pair_, shape_, terms_, rule_.threads);
    const auto or_rtol = found.rtol < infinite ? ", or with rtol " + show_at_least(found.rtol) : "";
    fail(found, differing(atol + rtol > 0 ? " by more than " + tolerance + " allow" : ""),
         "atol " + show_at_least(found.atol) + or_rtol, "difference");
  }

  void ulps(double steps) {
    const bool by_reference = actual_.grid.epsilon == 0 || reference_.grid.epsilon > actual_.grid.epsilon;
    const TypeInfo& coarser = by_reference ? reference_ : actual_;
    terms_.grid = coarser.grid;
    terms_.limit = steps;
    scan(Pass::ulps);
    if (result_.passed) return;
    const Survey found = survey(pair_, shape_, terms_, rule_.threads);
    fail(found, differing(" by more than " + show(steps) + " ULPs of " + std::string(coarser.name)),
         show_at_least(found.largest_error) + " ULPs", "ULPs");
  }

  void relative(double maxtol, double rmstol) {
    if (actual_.bits <= 8 && &reference_ == &actual_) return close(0, 0);
    if (actual_.bits <= 8) {
      terms_.grid = actual_.grid;
      terms_.cast = actual_.grid.epsilon > 0                         ? Cast::to_grid
                    : pair_.sides[actual_side].type == Type::boolean ? Cast::to_boolean
                                                                     : Cast::to_integer;
    }
    const Sums size = scan_in_range(Pass::size);
    terms_.floor = std::sqrt(size.squares / elements()) +
                   least_floor * (size.largest > 0 ? size.largest * terms_.scale : least_floor);
    terms_.limit = maxtol;
    const Sums sums = scan(Pass::relative);
    result_.max_error = sums.largest;
    // Mismatches that the budget excuses do not count towards the RMS.
    result_.rms_error = std::sqrt((sums.squares + (result_.passed ? 0 : sums.other)) / elements());
    if (result_.passed && result_.rms_error <= rmstol) return;

    auto headline = differing(" by a relative error above " + show(maxtol));
    if (result_.passed) {
      terms_.limit = result_.rms_error;
      headline = "the RMS of the relative error is " + show(result_.rms_error) + ", above " + show(rmstol) +
                 "; shown are the elements above that RMS";
    }
    if (terms_.cast != Cast::none)
      headline += "\nthe reference was first rounded to " + std::string(actual_.name);
    fail(survey(pair_, shape_, terms_, rule_.threads), headline,
         "maxtol " + show_at_least(std::max(maxtol, result_.max_error)) + " and rmstol " +
             show_at_least(std::max(rmstol, result_.rms_error)),
         "relative error");
  }

  void similar(double limit) {
    const Sums sums = scan_in_range(Pass::similar);
    result_.rms_error = sums.other > 0 ? sums.squares / sums.other : 0;
    if (result_.passed && result_.rms_error <= limit) return;
    // No element is at fault by itself. Those are shown that would fail the rule if all were as far off.
    terms_.atol = result_.passed ? std::sqrt(limit * sums.other / elements()) / terms_.scale : infinite;
    terms_.pass = Pass::close;
    terms_.scale = 1;
    const auto headline = "sum((actual - reference)^2) / sum(actual^2 + reference^2) is " +
                          show(result_.rms_error) + ", above " + show(limit) +
                          "; shown are the elements that differ by more than " + show(terms_.atol);
    fail(survey(pair_, shape_, terms_, rule_.threads), result_.passed ? headline : differing(""),
         "a limit of " + show_at_least(result_.rms_error), "difference");
  }

  std::string differing(const std::string& how) const {
    const auto allowed =
        rule_.allowed_mismatches > 0 ? "; " + std::to_string(rule_.allowed_mismatches) + " may" : "";
    return std::to_string(result_.mismatches) + " of " + std::to_string(result_.elements) + " elements (" +
           show(100 * static_cast<double>(result_.mismatches) / elements()) + "%) differ" + how + allowed;
  }

  void fail(const Survey& found, const std::string& headline, const std::string& enough,
            const char* name_of_error) {
    const bool all_finite = found.nans[0] + found.nans[1] + found.infinities[0] + found.infinities[1] == 0;
    result_.passed = false;
    result_.report = headline + "\nshape " + show(shape_) + ", reference " + std::string(reference_.name) +
                     ", actual " + std::string(actual_.name) +
                     (all_finite ? "\nit would pass with " + enough : "\nno tolerance would let it pass") +
                     describe(found, pair_, shape_, name_of_error);
  }

  Pair pair_;
  const Shape& shape_;
  const Rule& rule_;
  const TypeInfo& reference_;
  const TypeInfo& actual_;
  Terms terms_;
  Result result_;
};

}  // namespace

Result check(const View& reference, const View& actual, const Rule& rule) {
  const StrictArithmetic strict;
  for (const auto& tolerance : {rule.first, rule.second}) {
    if (tolerance && !(*tolerance >= 0))
      throw std::invalid_argument("a tolerance must be 0 or more, not " + show(*tolerance));
  }
  if (reference.shape == actual.shape) return Comparison(reference, actual, rule).run();
  Result result;
  result.report = "the shapes differ: the reference has " + show(reference.shape) + ", and the actual " +
                  show(actual.shape);
  return result;
}

}  // namespace testbay::compare
