// Checks of JSON that comes from outside, for what the JSON library does not check itself.
#pragma once

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <limits>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace testbay {

// For an object that keeps the order of its keys, since the library searches them all to add one.
constexpr std::size_t most_ordered_keys = 10'000;

// Call before parsing, since the library copies a value by recursion. Throws std::invalid_argument if the
// text has more than 32 levels, or an object with too many keys.
void check_json_shape(std::string_view text, std::size_t most_keys = std::numeric_limits<std::size_t>::max());

// The library casts any number to the integer that is asked for, which drops a fraction and is undefined
// beyond the type's range. Throws std::invalid_argument if one of these keys has such a number, at any depth.
template <class Json>
void check_whole_numbers(const Json& root, std::initializer_list<std::string_view> keys) {
  std::vector<std::pair<std::string_view, const Json*>> waiting = {{"", &root}};
  while (!waiting.empty()) {
    const auto [key, value] = waiting.back();
    waiting.pop_back();
    if (value->is_number_float() && std::ranges::count(keys, key) > 0)
      throw std::invalid_argument("'" + std::string(key) + "' must be a whole number, not " + value->dump());
    if (!value->is_structured()) continue;
    for (auto part = value->begin(); part != value->end(); ++part)
      waiting.emplace_back(value->is_object() ? std::string_view(part.key()) : key, &*part);
  }
}

}  // namespace testbay
