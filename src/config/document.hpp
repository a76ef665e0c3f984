// A TOML file as a plain tree, so that nothing else needs the parser's header.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace testbay {

struct Value {
  enum class Kind { string, number, boolean, list, table, date };

  Kind kind = Kind::table;
  std::string key;           // its key in the table that contains it
  std::string text;          // of a string, a number or a boolean
  std::vector<Value> items;  // of a list or a table, in the order of the file
  unsigned line = 1;

  // Null if the table has no such key.
  const Value* find(std::string_view name) const;
};

// Throws a UsageError that starts with `name` and the line.
Value read_document(const std::filesystem::path& path, const std::string& name);

}  // namespace testbay
