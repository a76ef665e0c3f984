// The filter language, and the placeholders in it.
#include "config/filter.hpp"
#include "model/error.hpp"
#include "target.hpp"
#include "text/strings.hpp"

namespace testbay::fuzz {
namespace {

Variables some_variables() {
  Variables variables(scratch());
  variables.set("text", {OptionType::string, "a{b}"});
  variables.set("unset", {OptionType::path, ""});
  variables.set("on", {OptionType::boolean, "true"});
  variables.set("list", {OptionType::list, "a,b"});
  variables.set("family", {OptionType::arch, "gfx94X"});
  return variables;
}

void check_filter(std::string_view input) {
  static const Variables variables = some_variables();
  static const std::vector<std::string> tags = {"slow", "gpu"};
  const auto about = static_cast<Filter::About>(take_choice(input, 3));
  const std::string text(input);
  require(variables.expand(with_braces_doubled(text)) == text, "doubled braces are text");

  const Filter filter(text, variables, about);
  // exists() would search whichever folders of this machine the fuzzer names.
  if (filter.text().empty() || contains(lower(text), "exists")) return;
  const auto composed = [&](const std::string& expression) {
    try {
      return Filter(expression, variables, about);
    } catch (const UsageError& error) {
      require(contains(error.what(), "levels of nesting"), "an expression can be an operand");
      throw;
    }
  };
  const Filter opposite = composed("not (" + text + ")");
  const Filter both = composed("(" + text + ") and not (" + text + ")");
  for (const Subject& subject :
       {Subject{}, Subject{"a.py::test_b[1]", "unit", "memcheck", "sm_90", "nvidia", tags},
        Subject{"bin::S.a", "fft", "", "gfx942", "amd", {}}}) {
    require(opposite.matches(subject) != filter.matches(subject), "`not` gives the opposite");
    require(!both.matches(subject), "nothing matches an expression and its opposite");
  }
}

const Target filter_target("filter", check_filter);

}  // namespace
}  // namespace testbay::fuzz
