// The spelling of enumerations on the command line and in reports.
#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

namespace testbay {

// Specialise with an array of names, in the order of the enumerators.
template <class Enum>
inline constexpr auto names_of = nullptr;

template <class Enum>
constexpr std::string_view name_of(Enum value) {
  return names_of<Enum>.at(static_cast<std::size_t>(value));
}

template <class Enum>
constexpr std::optional<Enum> from_name(std::string_view name) {
  for (std::size_t i = 0; i < names_of<Enum>.size(); ++i) {
    if (names_of<Enum>.at(i) == name) return static_cast<Enum>(i);
  }
  return std::nullopt;
}

}  // namespace testbay
