#include "devices/architecture.hpp"

#include <algorithm>
#include <cctype>

#include "text/strings.hpp"

namespace testbay {

std::string normalise_architecture(std::string_view spelling) {
  std::string name = lower(trim(spelling));
  if (name.starts_with("gfx") && contains(name, "-generic")) {  // gfx11-generic, gfx10-3-generic
    return (replace_all(cut(name, "-generic").first, "-", "") + "xx")
        .substr(0, name.starts_with("gfx9") ? 6 : 7);
  }
  if (name.starts_with("gfx")) return name.substr(0, name.find_first_of(":-"));
  std::string_view rest = name;
  const bool nvidia =
      consume(rest, "sm_") || consume(rest, "sm") || consume(rest, "compute_") || rest == name;
  if (!nvidia || rest.empty() || std::isdigit(static_cast<unsigned char>(rest[0])) == 0) return name;
  // What follows the number picks features or code for the same card: 90a, 100f, 90-real, 9.0+PTX.
  return "sm_" + replace_all(rest.substr(0, rest.find_first_not_of("0123456789.x*?")), ".", "");
}

bool in_family(std::string_view architecture, std::string_view families) {
  if (architecture.empty()) return false;
  const auto actual = normalise_architecture(architecture);
  const auto entries = split_list(replace_all(replace_all(families, ";", ","), " ", ","));
  return std::ranges::any_of(entries, [&](const std::string& entry) {
    std::string pattern = normalise_architecture(entry);
    if (pattern.starts_with("gfx") || pattern.starts_with("sm_")) {
      std::replace(pattern.begin() + 3, pattern.end(), 'x', '?');
    }
    return glob_match(pattern, actual);
  });
}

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
