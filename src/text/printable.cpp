#include "text/printable.hpp"

#include <array>

namespace testbay {
namespace {

bool is_continuation(char c) { return (static_cast<unsigned char>(c) & 0xC0U) == 0x80U; }

// The length of the printable character that starts the text; 0 if it starts with anything else.
std::size_t character_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7F ? 1 : 0;
  if (lead < 0xC2 || lead > 0xF4) return 0;
  const std::size_t length = 2 + (lead >= 0xE0 ? 1 : 0) + (lead >= 0xF0 ? 1 : 0);
  if (text.size() < length) return 0;
  char32_t code = lead & (0x7FU >> length);
  for (std::size_t i = 1; i < length; ++i) {
    if (!is_continuation(text[i])) return 0;
    code = code << 6U | (static_cast<unsigned char>(text[i]) & 0x3FU);
  }
  // Below 0xA0 lie the C1 controls, on which terminals act.
  constexpr std::array<char32_t, 5> smallest = {0, 0, 0xA0, 0x800, 0x10000};
  const bool surrogate = code >= 0xD800 && code <= 0xDFFF;
  const bool valid = code >= smallest.at(length) && code <= 0x10FFFF && code != 0xFFFE && code != 0xFFFF;
  return valid && !surrogate ? length : 0;
}

std::size_t colour_code_length(std::string_view text) {
  if (!text.starts_with("\x1b[")) return 0;
  const auto end = text.find_first_not_of("0123456789;:", 2);
  return end != std::string_view::npos && (text[end] == 'm' || text[end] == 'K') ? end + 1 : 0;
}

void append_character(std::string& result, std::string_view& bytes) {
  if (const auto length = character_length(bytes); length > 0) {
    result += bytes.substr(0, length);
    bytes.remove_prefix(length);
    return;
  }
  constexpr std::string_view hex = "0123456789abcdef";
  const auto byte = static_cast<unsigned char>(bytes[0]);
  result += {'\\', 'x', hex[byte >> 4U], hex[byte & 0xFU]};
  bytes.remove_prefix(1);
}

}  // namespace

std::string printable(std::string_view bytes) {
  std::string result;
  result.reserve(bytes.size());
  while (!bytes.empty()) {
    if (bytes.starts_with("\r\n")) bytes.remove_prefix(1);
    if (bytes[0] == '\n' || bytes[0] == '\t') {
      result += bytes[0];
      bytes.remove_prefix(1);
    } else if (const auto length = colour_code_length(bytes); length > 0) {
      bytes.remove_prefix(length);
    } else {
      append_character(result, bytes);
    }
  }
  return result;
}

std::string printable_name(std::string_view bytes) {
  std::string result;
  result.reserve(bytes.size());
  while (!bytes.empty()) append_character(result, bytes);
  return result;
}

std::string abridge(std::string_view text, std::size_t limit) {
  if (text.size() <= limit) return std::string(text);
  std::size_t head = limit / 2;
  std::size_t tail = text.size() - limit / 2;
  while (head > 0 && is_continuation(text[head])) --head;
  while (tail < text.size() && is_continuation(text[tail])) ++tail;
  return std::string(text.substr(0, head))
      .append("\n[testbay: " + std::to_string(tail - head) + " bytes omitted]\n")
      .append(text.substr(tail));
}

std::string fit(std::string_view text, std::size_t width) {
  std::size_t characters = 0;
  std::size_t last = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (is_continuation(text[i])) continue;
    if (++characters > width) return std::string(text.substr(0, last)) + "…";
    last = i;
  }
  return std::string(text);
}

}  // namespace testbay
