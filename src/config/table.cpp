#include "config/table.hpp"

#include <algorithm>
#include <span>

#include "model/error.hpp"
#include "text/strings.hpp"

namespace testbay {
namespace {

std::span<const Value> entries_of(const Value* value) {
  if (value == nullptr) return {};
  return value->kind == Value::Kind::list ? std::span(value->items) : std::span(value, 1);
}

}  // namespace

Table::Table(const Value& table, std::string file, std::string place, const Names& keys, Variables variables)
    : table_(&table), file_(std::move(file)), place_(std::move(place)), variables_(std::move(variables)) {
  for (const Value& value : table.items) {
    if (keys.empty() || std::ranges::count(keys, value.key) > 0) continue;
    throw UsageError(position(value.key) + ": unknown key '" + value.key + "' " + place_ +
                     suggest(value.key, keys));
  }
}

Table Table::with(Variables variables) const {
  Table copy = *this;
  copy.variables_ = std::move(variables);
  return copy;
}

Table Table::with_only(Value value, const std::string& key) const {
  Table copy = *this;
  const unsigned line = value.line;
  value.key = key;
  copy.owned_ = std::make_shared<const Value>(Value{Value::Kind::table, "", "", {std::move(value)}, line});
  copy.table_ = copy.owned_.get();
  return copy;
}

Names Table::keys() const {
  Names names;
  for (const Value& value : table_->items) names.push_back(value.key);
  return names;
}

std::string Table::position(std::string_view key) const {
  return file_ + ":" + std::to_string((has(key) ? table_->find(key) : table_)->line);
}

void Table::fail(std::string_view key, const std::string& problem) const {
  throw UsageError(position(key) + ": '" + std::string(key) + "' " + place_ + ": " + problem);
}

void Table::locate_errors(std::string_view key, const std::function<void()>& work) const {
  try {
    work();
  } catch (const UsageError& error) {
    if (std::string_view(error.what()).starts_with(file_ + ":")) throw;
    fail(key, error.what());
  }
}

std::string Table::scalar(std::string_view key, const Value& value) const {
  if (value.kind == Value::Kind::list || value.kind == Value::Kind::table || value.kind == Value::Kind::date)
    fail(key, "expected a string, a number, true or false");
  if (value.text.find('\0') != std::string::npos) fail(key, "it has a NUL character");
  return value.text;
}

std::string Table::literal(std::string_view key) const {
  Names parts;
  for (const Value& entry : entries_of(table_->find(key))) parts.push_back(scalar(key, entry));
  return join(parts, ",");
}

std::string Table::required_literal(std::string_view key) const {
  if (!has(key)) fail(key, "it is missing");
  auto value = scalar(key, *table_->find(key));
  if (trim(value).empty()) fail(key, "it is empty");
  return value;
}

void Table::read(std::string_view key, const std::function<void(const std::string&)>& use) const {
  if (!has(key)) return;
  bool lacks_value = false;
  const Names parts = list(key, [&](const std::string& text) {
    lacks_value = variables_.lacks_value(text) || lacks_value;
    return variables_.spread(text);
  });
  const bool is_ruled_out = parts.empty() && !table_->find(key)->items.empty();
  if (!lacks_value && !is_ruled_out) locate_errors(key, [&] { use(join(parts, ",")); });
}

std::string Table::text(std::string_view key) const {
  std::string value;
  read(key, [&](const std::string& text) { value = text; });
  return value;
}

bool Table::flag(std::string_view key) const {
  const auto word = lower(text(key));
  if (!word.empty() && word != "true" && word != "false") fail(key, "'" + word + "' is not true or false");
  return word == "true";
}

Filter Table::condition(std::string_view key, Filter::About about, bool if_absent) const {
  if (!has(key)) return Filter::constant(if_absent);
  const auto text = required_literal(key);
  if (lower(text) == "true" || lower(text) == "false") return Filter::constant(lower(text) == "true");
  Filter filter;
  locate_errors(key, [&] { filter = Filter(text, variables_, about); });
  return filter;
}

std::vector<Conditional> Table::conditional_list(std::string_view key, Filter::About about,
                                                 const Expand& expand) const {
  std::vector<Conditional> parts;
  for (const Value& entry : entries_of(table_->find(key))) {
    if (entry.kind != Value::Kind::table) {
      const auto text = scalar(key, entry);
      locate_errors(key, [&] { parts.push_back({{}, expand ? expand(text) : variables_.spread(text)}); });
      continue;
    }
    const Table part(entry, file_, "in '" + std::string(key) + "' " + place_, {"when", "then"}, variables_);
    part.required_literal("when");
    if (!part.has("then")) part.fail("then", "it is missing");
    parts.push_back({part.condition("when", about, true), part.list("then", expand)});
  }
  return parts;
}

Names Table::list(std::string_view key, const Expand& expand) const {
  Names values;
  for (const auto& [when, entries] : conditional_list(key, Filter::About::run, expand)) {
    if (when.matches({})) values.insert(values.end(), entries.begin(), entries.end());
  }
  return values;
}

Names Table::patterns(std::string_view key) const {
  return list(key, [&](const std::string& text) {
    return variables_.lacks_value(text) ? Names{} : Names{variables_.expand_pattern(text)};
  });
}

Names Table::command(std::string_view key, const Expand& expand) const {
  auto argv = list(key, expand);
  if (has(key) && (argv.empty() || (has(key, Value::Kind::string) && contains(literal(key), " ")))) {
    fail(
        key,
        R"(it must be a list of a program and its arguments, as in ["./run", "--fast"]; no shell is involved)");
  }
  return argv;
}

std::vector<Names> Table::commands(std::string_view key) const {
  const auto entries = entries_of(table_->find(key));
  if (entries.empty()) return {};
  if (entries[0].kind != Value::Kind::list) return {command(key)};
  std::vector<Names> all;
  for (const Value& entry : entries) all.push_back(with_only(entry, std::string(key)).command(key));
  return all;
}

Table Table::table(std::string_view key, const std::string& place, const Names& keys) const {
  static const Value empty;
  if (has(key) && !has(key, Value::Kind::table)) fail(key, "it must be a table, as in { name = \"value\" }");
  Table inner(has(key) ? *table_->find(key) : empty, file_,
              place + (place_.starts_with("in ") ? " " + place_ : ""), keys, variables_);
  inner.owned_ = owned_;
  return inner;
}

std::vector<Table> Table::tables(const std::string& key, const std::string& named_by, const Names& keys,
                                 const std::string& shorthand) const {
  if (has(key) && !has(key, Value::Kind::list) && shorthand.empty())
    fail(key, "write each as [[" + key + "]]");
  std::vector<Table> found;
  for (const Value& entry : entries_of(table_->find(key))) {
    if (entry.kind == Value::Kind::string && !shorthand.empty()) {
      found.push_back(with_only(entry, shorthand));
      continue;
    }
    if (entry.kind != Value::Kind::table) fail(key, "write each as [[" + key + "]]");
    const Value* name = entry.find(named_by);
    found.emplace_back(entry, file_,
                       name == nullptr ? "in [[" + key + "]]" : "in " + key + " '" + name->text + "'", keys,
                       variables_);
  }
  return found;
}

}  // namespace testbay
