#include "config/suites.hpp"

#include <algorithm>
#include <map>

#include "config/known_frameworks.hpp"
#include "model/error.hpp"
#include "text/printable.hpp"
#include "text/strings.hpp"

namespace testbay {
namespace {

using About = Filter::About;

constexpr std::size_t most_suites = 1000;

Names suite_keys() {
  return scope_keys() + Names{"name",  "description", "framework", "paths",      "tests",      "select",
                              "args",  "command",     "list",      "list_after", "list_archs", "junit",
                              "needs", "after",       "when",      "required",   "advisory"};
}

// A name whose braces name no option is kept as it is, because generated names often contain braces.
Names read_tests(const Table& table) {
  return table.list("tests", [&](const std::string& name) {
    try {
      return table.variables().spread(name);
    } catch (const UsageError&) {
      return Names{name};
    }
  });
}

void read_commands(const Table& table, Suite& suite) {
  suite.command = table.command("command", [&](const std::string& word) {
    if (contains(word, "{test}")) return Names{table.variables().expand_all_but_test(word)};
    Names words = table.variables().spread(word);
    for (auto& one : words) one = with_braces_doubled(one);
    return words;
  });
  if (suite.command.empty()) table.fail("command", "it is missing");
  if (table.has("paths")) table.fail("paths", "a suite of commands has `tests` or `list` instead");
  if (table.has("tests") && table.has("list")) table.fail("list", "give either `tests` or `list`");
  if (table.has("list_after") && !table.has("list")) table.fail("list_after", "it needs `list`");
  suite.list = table.command("list");
  suite.list_after = table.text("list_after");
  suite.tests = table.has("tests") || table.has("list") ? read_tests(table) : Names{suite.name};
}

void read_paths(const Table& table, Suite& suite) {
  for (const char* key : {"command", "list", "list_after"}) {
    if (table.has(key)) table.fail(key, R"(it is only for framework = "command")");
  }
  // What follows :: is a test's name, whose brackets are no wildcard.
  suite.paths = table.list("paths", [&](const std::string& text) {
    const auto [path, name] = cut(text, "::");
    if (table.variables().lacks_value(path)) return Names{};
    return Names{table.variables().expand_pattern(path) +
                 (name.empty() ? "" : "::" + table.variables().expand(name))};
  });
  if (!table.has("paths")) table.fail("paths", "name at least one, or give the suite a `command`");
  suite.only = read_tests(table);
}

SuiteConfig read_suite(const Table& outer_table, const Scope& outer, const std::string& python,
                       const Environment& environment) {
  SuiteConfig config;
  config.scope = read_scope(outer_table, outer, python, environment);
  Variables variables = outer_table.variables();
  variables.set_python(config.scope.python);
  const Table table = outer_table.with(variables);

  Suite& suite = config.suite;
  suite.name = printable_name(table.required_literal("name"));
  if (contains(suite.name, "::"))
    table.fail("name", "it cannot contain '::', which parts a suite from its test");
  suite.framework = table.has("command") ? "command" : "";
  table.read("framework", [&](const auto& text) { suite.framework = resolve_framework_name(text); });
  suite.framework == "command" ? read_commands(table, suite) : read_paths(table, suite);
  table.read("junit", [&](const auto& text) { suite.junit = (variables.root() / text).lexically_normal(); });

  config.hooks = read_hooks(table);
  config.description = table.text("description");
  config.args = table.conditional_list("args", About::suite);
  config.select = table.condition("select", About::test, true);
  config.when = table.condition("when", About::suite, true);
  config.advisory = table.condition("advisory", About::suite, false);
  config.required = table.flag("required");
  config.needs = table.list("needs");
  config.after = table.list("after");
  config.list_archs = table.command("list_archs");
  return config;
}

// Sorts the suites depth first by `needs` and `after`. Refuses a repeated name, an unknown one and a cycle.
class DependencySorter {
 public:
  DependencySorter(const std::vector<Table>& tables, std::vector<SuiteConfig> suites)
      : tables_(tables), suites_(std::move(suites)), placed_(suites_.size()) {
    for (std::size_t i = 0; i < suites_.size(); ++i) {
      names_.push_back(suites_[i].suite.name);
      if (!by_name_.emplace(names_[i], i).second) tables_[i].fail("name", "an earlier suite has this name");
    }
  }

  std::vector<SuiteConfig> sort() {
    for (std::size_t i = 0; i < suites_.size(); ++i) place(i);
    return std::move(sorted_);
  }

 private:
  void place(std::size_t index) {
    if (placed_[index]) return;
    chain_.push_back(names_[index]);
    for (const auto& name : suites_[index].needs) follow(index, "needs", name);
    for (const auto& name : suites_[index].after) follow(index, "after", name);
    chain_.pop_back();
    placed_[index] = true;
    sorted_.push_back(std::move(suites_[index]));
  }

  void follow(std::size_t from, const char* key, const std::string& name) {
    const auto found = by_name_.find(name);
    if (found == by_name_.end())
      tables_[from].fail(key, "there is no suite '" + name + "'" + suggest(name, names_));
    if (placed_[found->second]) return;
    if (const auto start = std::ranges::find(chain_, name); start != chain_.end())
      tables_[from].fail(
          key, "the suites form a cycle: " + fit(join({start, chain_.end()}, " -> "), 500) + " -> " + name);
    place(found->second);
  }

  const std::vector<Table>& tables_;
  std::vector<SuiteConfig> suites_;
  std::vector<bool> placed_;
  Names names_;
  std::map<std::string, std::size_t> by_name_;
  Names chain_;
  std::vector<SuiteConfig> sorted_;
};

}  // namespace

std::vector<SuiteConfig> read_suites(const Table& top, const Scope& outer, const std::string& python,
                                     const Environment& environment) {
  const auto tables = top.tables("suite", "name", suite_keys());
  if (tables.size() > most_suites)
    tables[most_suites].fail("name", "there can be at most " + plural(most_suites, "suite"));
  std::vector<SuiteConfig> suites;
  suites.reserve(tables.size());
  for (const Table& table : tables) suites.push_back(read_suite(table, outer, python, environment));
  return DependencySorter(tables, std::move(suites)).sort();
}

}  // namespace testbay
