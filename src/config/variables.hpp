// What {name} stands for in a config's strings: its options, and a few built-in names. {{ and }} are braces.
// A substituted value is never expanded again, so it may contain anything.
#pragma once

#include <array>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "model/names.hpp"

namespace testbay {

enum class OptionType { string, path, integer, duration, boolean, list, arch };

template <>
inline constexpr auto names_of<OptionType> =
    std::to_array<std::string_view>({"string", "path", "int", "duration", "bool", "list", "arch"});

struct Variable {
  OptionType type = OptionType::string;
  std::string text;  // empty if it has no value
};

using Replacer = std::function<std::string(std::string_view)>;
std::string replace_placeholders(std::string_view text, const Replacer& value_of);

// Escapes the text, so that `replace_placeholders` returns it unchanged.
std::string with_braces_doubled(std::string_view text);

// The values by name. Copies share them, except for {python}, which can differ from suite to suite.
class Variables {
 public:
  explicit Variables(const std::filesystem::path& root = std::filesystem::current_path());

  const std::filesystem::path& root() const { return root_; }
  void set(const std::string& name, Variable variable) { (*values_)[name] = std::move(variable); }
  void set_python(const std::string& python) { python_.text = python; }
  bool has(std::string_view name) const { return name == "python" || values_->contains(name); }

  // All of these throw a UsageError for an unknown name.
  const Variable& at(std::string_view name) const;
  std::string expand(std::string_view text) const;
  // Expands a list's entry. One that is only the placeholder of a list option becomes that list's entries.
  std::vector<std::string> spread(std::string_view text) const;
  // Leaves {test} and doubled braces in place, for a second expansion once the test is known.
  std::string expand_all_but_test(std::string_view text) const;
  // Makes a pattern for `find_paths`, relative to the root. Wildcards in substituted values are escaped.
  std::string expand_pattern(std::string_view text) const;
  // Whether it uses an option that has no value.
  bool lacks_value(std::string_view text) const;

 private:
  std::string value_of(std::string_view name) const;

  std::filesystem::path root_;
  std::shared_ptr<std::map<std::string, Variable, std::less<>>> values_;
  Variable python_{OptionType::path, "python3"};
};

}  // namespace testbay
