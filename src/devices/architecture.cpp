#include "devices/architecture.hpp"

#include <algorithm>

#include "text/strings.hpp"

namespace testbay {

bool runs_code_for(std::string_view architecture, std::string_view targets) {
  std::string list = lower(targets);
  std::ranges::replace_if(list, [](char c) { return contains(" \t\r\n;[]()'\"", {&c, 1}); }, ',');
  const auto number_of = [](std::string_view spelling) {
    const auto name = normalise_architecture(spelling);
    return name.starts_with("sm_") ? to_number<int>(name.substr(3)) : std::nullopt;
  };
  const auto card = number_of(architecture);
  return std::ranges::any_of(split_list(list), [&](const std::string& target) {
    const auto built = number_of(target);
    if (!card || !built) return in_family(architecture, target);
    // Machine code runs on later cards of its generation, and PTX on any later card, unless it is
    // for one card's own features, as 90a is.
    if (cut(cut(target, "-").first, "+").first.ends_with('a')) return *card == *built;
    const bool is_ptx =
        target.starts_with("compute") || target.ends_with("+ptx") || target.ends_with("-virtual");
    return *card >= *built && (is_ptx || *card / 10 == *built / 10);
  });
}

}  // namespace testbay
