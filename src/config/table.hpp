// Typed access to one table of a config. It expands placeholders, and gives every error the file and line. It
// points into the document, which must outlive it.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "config/document.hpp"
#include "config/filter.hpp"
#include "config/variables.hpp"
#include "text/strings.hpp"

namespace testbay {

// Entries of a list that count only where a condition holds.
struct Conditional {
  Filter when;
  Names entries;
};

class Table {
 public:
  // `place` is as in "in suite 'unit'". With no `keys`, any key is allowed.
  Table(const Value& table, std::string file, std::string place, const Names& keys, Variables variables);
  Table with(Variables variables) const;

  const Variables& variables() const { return variables_; }
  bool has(std::string_view key) const { return table_->find(key) != nullptr; }
  bool has(std::string_view key, Value::Kind kind) const {
    return has(key) && table_->find(key)->kind == kind;
  }
  Names keys() const;
  // "testbay.toml:14".
  std::string position(std::string_view key) const;
  [[noreturn]] void fail(std::string_view key, const std::string& problem) const;
  // Runs `work`, and adds the key and its position to any UsageError from it.
  void locate_errors(std::string_view key, const std::function<void()>& work) const;

  // The value with its placeholders unexpanded, and empty if it is absent. A list is joined with commas.
  std::string literal(std::string_view key) const;
  std::string required_literal(std::string_view key) const;
  // Calls `use` with the expanded value, unless it is absent or uses an option that has no value.
  void read(std::string_view key, const std::function<void(const std::string&)>& use) const;
  std::string text(std::string_view key) const;
  bool flag(std::string_view key) const;
  // An expression, true or false.
  Filter condition(std::string_view key, Filter::About about, bool if_absent) const;

  // A single value counts as a list of one. An entry can be { when = CONDITION, then = ENTRIES }. `expand`
  // turns an entry into words, and is Variables::spread by default.
  using Expand = std::function<Names(const std::string&)>;
  std::vector<Conditional> conditional_list(std::string_view key, Filter::About about,
                                            const Expand& expand = {}) const;
  Names list(std::string_view key, const Expand& expand = {}) const;
  // Patterns for `find_paths`. Those that use an option with no value are left out.
  Names patterns(std::string_view key) const;
  Names command(std::string_view key, const Expand& expand = {}) const;
  // One command, or a list of them.
  std::vector<Names> commands(std::string_view key) const;

  Table table(std::string_view key, const std::string& place, const Names& keys) const;
  // The tables of [[key]]. Where `shorthand` is a key, a string stands for a table that has only that.
  std::vector<Table> tables(const std::string& key, const std::string& named_by, const Names& keys,
                            const std::string& shorthand = "") const;

 private:
  // A table that has only this key, so that a list's entry can be read with the methods above.
  Table with_only(Value value, const std::string& key) const;
  std::string scalar(std::string_view key, const Value& value) const;

  std::shared_ptr<const Value> owned_;
  const Value* table_;
  std::string file_;
  std::string place_;
  Variables variables_;
};

}  // namespace testbay
