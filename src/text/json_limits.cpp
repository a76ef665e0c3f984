#include "text/json_limits.hpp"

#include <array>

namespace testbay {

void check_json_shape(std::string_view text, std::size_t most_keys) {
  constexpr std::size_t deepest = 32;
  std::array<std::size_t, deepest + 1> keys{};  // of what is open at each depth
  std::size_t depth = 0;
  bool in_string = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') {
      in_string = !in_string;
    } else if (in_string) {
      if (c == '\\') ++i;
    } else if (c == '[' || c == '{') {
      if (++depth > deepest)
        throw std::invalid_argument("it has more than " + std::to_string(deepest) + " levels of nesting");
      keys.at(depth) = 0;
    } else if ((c == ']' || c == '}') && depth > 0) {
      --depth;
    } else if (c == ':' && ++keys.at(depth) > most_keys) {
      throw std::invalid_argument("it has an object with more than " + std::to_string(most_keys) + " keys");
    }
  }
}

}  // namespace testbay
