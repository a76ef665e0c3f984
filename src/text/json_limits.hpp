// Limits on JSON that comes from outside, which the JSON library does not set itself.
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

// The limit for ordered_json, which searches all the keys of an object to add one.
constexpr std::size_t most_ordered_keys = 10'000;

// Throws std::invalid_argument if the text has more than 32 levels, or an object with too many keys. Call it
// before parsing, since the library copies a value by recursion. Syntax errors are left to that parse.
void check_json_shape(std::string_view text, std::size_t most_keys = std::numeric_limits<std::size_t>::max());

// Throws std::invalid_argument if one of these keys, at any depth, has a floating-point number. The library
// would cast it to an integer, which drops the fraction and is undefined beyond the type's range.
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
