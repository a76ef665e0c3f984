#include "os/environment.hpp"

#include <unistd.h>

#include <cstdlib>

#include "text/strings.hpp"

namespace testbay {

Environment inherited_environment() {
  Environment environment;
  for (char** entry = environ; *entry != nullptr; ++entry) environment.emplace(cut(*entry, "="));
  return environment;
}

void unset_own_variable(const std::string& name) { ::unsetenv(name.c_str()); }

std::optional<std::string> lookup(const Environment& environment, std::string_view name) {
  const auto found = environment.find(name);
  return found == environment.end() ? std::nullopt : std::optional(found->second);
}

std::vector<EnvChange> changes_between(const Environment& from, const Environment& to) {
  std::vector<EnvChange> changes;
  for (const auto& [name, value] : from) {
    if (!to.contains(name)) changes.push_back({name, EnvChange::Action::unset, ""});
  }
  for (const auto& [name, value] : to) {
    if (lookup(from, name) != value) changes.push_back({name, EnvChange::Action::set, value});
  }
  return changes;
}

Environment changed(Environment environment, const std::vector<EnvChange>& changes) {
  using Action = EnvChange::Action;
  for (const auto& [name, action, value, separator] : changes) {
    if (action == Action::unset) {
      environment.erase(name);
      continue;
    }
    std::string& present = environment[name];
    // An empty entry in a search path would be the current folder.
    if (action == Action::set || present.empty()) {
      present = value;
    } else if (action == Action::prepend) {
      present.insert(0, value + separator);
    } else if (action == Action::append) {
      present += separator + value;
    }
  }
  return environment;
}

}  // namespace testbay
