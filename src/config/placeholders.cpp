#include "config/placeholders.hpp"

#include <algorithm>

#include "model/error.hpp"
#include "text/strings.hpp"

namespace testbay {

std::string expand_placeholders(std::string_view text,
                                const std::function<std::string(std::string_view)>& value_of) {
  std::string result;
  while (!text.empty()) {
    const char first = text[0];
    if (consume(text, "{{") || consume(text, "}}")) {
      result += first;
    } else if (consume(text, "{")) {
      if (!contains(text, "}")) throw UsageError("a '{' is not closed; write '{{' for a brace");
      result += value_of(cut(text, "}").first);
      text = cut(text, "}").second;
    } else {
      result += first;
      text.remove_prefix(1);
    }
  }
  return result;
}

void check_placeholders(std::string_view text, const std::vector<std::string>& known) {
  expand_placeholders(text, [&](std::string_view name) {
    if (std::ranges::count(known, name) > 0) return "";
    throw UsageError("unknown placeholder {" + std::string(name) + "} (write '{{' for a brace)" +
                     suggest(name, known));
  });
}

}  // namespace testbay
