#include "config/document.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#define TOML_ENABLE_FORMATTERS 0
#include <toml++/toml.h>

#include "model/error.hpp"
#include "os/files.hpp"
#include "text/strings.hpp"

namespace testbay {
namespace {

constexpr std::size_t largest_config = 1U << 20U;
constexpr int deepest_nesting = 16;

void skip_string(std::string_view& text) {
  const auto quotes = text.substr(0, text.starts_with("'''") || text.starts_with(R"(""")") ? 3 : 1);
  text.remove_prefix(quotes.size());
  while (!text.empty() && !consume(text, quotes)) {
    text.remove_prefix(quotes[0] == '"' && text[0] == '\\' && text.size() > 1 ? 2 : 1);
  }
  while (quotes.size() == 3 && consume(text, quotes.substr(2))) {
  }
}

// Before parsing, since the parser recurses for each level of a dotted key.
void check_nesting(std::string_view whole, const std::string& name) {
  int brackets = 0;
  int dots = 0;
  for (std::string_view text = whole; !text.empty();) {
    const char next = text[0];
    if (next == '"' || next == '\'') {
      skip_string(text);
      continue;
    }
    text.remove_prefix(next == '#' ? std::min(text.find('\n'), text.size()) : 1);
    if (next == '[' || next == '{') ++brackets;
    if (next == ']' || next == '}') --brackets;
    if (next == '.') ++dots;
    if (next == '=' || next == ',' || next == '\n') dots = 0;
    if (brackets + dots <= deepest_nesting) continue;
    const auto line = 1 + std::ranges::count(whole.substr(0, whole.size() - text.size()), '\n');
    throw UsageError(
        fmt::format("{}:{}: a config can be nested at most {} levels deep", name, line, deepest_nesting));
  }
}

Value convert(const toml::node& node) {
  using Kind = Value::Kind;
  Value value{Kind::date, "", "", {}, std::max(1U, node.source().begin.line)};
  if (const auto* text = node.as_string()) return {Kind::string, "", text->get(), {}, value.line};
  if (const auto* flag = node.as_boolean())
    return {Kind::boolean, "", flag->get() ? "true" : "false", {}, value.line};
  if (const auto* whole = node.as_integer())
    return {Kind::number, "", std::to_string(whole->get()), {}, value.line};
  if (const auto* real = node.as_floating_point()) {
    auto text = fmt::format("{}", real->get());
    if (to_number<long>(text)) text += ".0";  // as it was written: 9.0 is an architecture, and 9 is not
    return {Kind::number, "", text, {}, value.line};
  }
  if (const auto* list = node.as_array()) {
    value.kind = Kind::list;
    for (const auto& item : *list) value.items.push_back(convert(item));
  } else if (const auto* table = node.as_table()) {
    value.kind = Kind::table;
    for (const auto& [key, item] : *table) value.items.emplace_back(convert(item)).key = key.str();
    std::ranges::stable_sort(value.items, {}, &Value::line);
  }
  return value;
}

std::string read_text(const fs::path& path, const std::string& name) {
  const Fd file = open_to_read(path);
  std::string text;
  if (file) errno = 0;
  if (file) read_available(file.get(), [&](std::string_view bytes) { text += bytes; }, largest_config + 1);
  if (text.empty() && errno != 0)
    throw UsageError("cannot read the config " + name + ": " + std::strerror(errno));
  if (text.size() > largest_config) throw UsageError(name + ": a config can be at most 1 MiB");
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    throw UsageError(name + ": it is in UTF-16; save it as UTF-8, which TOML requires");
  }
  return text;
}

}  // namespace

const Value* Value::find(std::string_view name) const {
  const auto found = std::ranges::find(items, name, &Value::key);
  return found == items.end() ? nullptr : &*found;
}

Value read_document(const fs::path& path, const std::string& name) {
  const auto text = read_text(path, name);
  check_nesting(text, name);
  try {
    return convert(toml::parse(text));
  } catch (const toml::parse_error& mistake) {
    throw UsageError(fmt::format("{}:{}: {}", name, mistake.source().begin.line, mistake.description()));
  }
}

}  // namespace testbay
