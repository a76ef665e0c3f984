// Environments, and changes to them that are described before they are made.
#pragma once

#include <compare>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace testbay {

using Environment = std::map<std::string, std::string, std::less<>>;

Environment inherited_environment();
void unset_own_variable(const std::string& name);
std::optional<std::string> lookup(const Environment& environment, std::string_view name);

struct EnvChange {
  enum class Action { set, set_if_unset, unset, prepend, append };

  std::string name;
  Action action = Action::set;
  std::string value;
  std::string separator = ":";  // between the value and what is there already
  auto operator<=>(const EnvChange&) const = default;
};

Environment changed(Environment environment, const std::vector<EnvChange>& changes);
// The changes that turn `from` into `to`.
std::vector<EnvChange> changes_between(const Environment& from, const Environment& to);

}  // namespace testbay
