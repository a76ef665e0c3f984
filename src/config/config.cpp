#include "config/config.hpp"

#include <fmt/format.h>

#include <algorithm>

#define TOML_ENABLE_FORMATTERS 0
#include <toml++/toml.h>

#include "config/placeholders.hpp"
#include "frameworks/framework.hpp"
#include "model/error.hpp"
#include "os/files.hpp"
#include "text/printable.hpp"
#include "text/strings.hpp"

namespace testbay {
namespace {

using Names = std::vector<std::string>;

constexpr std::size_t largest_config = 1U << 20U;

Names operator+(Names names, const Names& more) {
  names.insert(names.end(), more.begin(), more.end());
  return names;
}

// One table of the file. Whatever it refuses is refused with the file and the line.
class Table {
 public:
  Table(const toml::table& table, std::string file, std::string place, const Names& keys)
      : table_(table), file_(std::move(file)), place_(std::move(place)) {
    for (const auto& [key, node] : table_) {
      if (std::ranges::count(keys, key.str()) > 0) continue;
      fail_at(key.source(),
              fmt::format("unknown key '{}' {}{}", key.str(), place_, suggest(key.str(), keys)));
    }
  }

  bool has(std::string_view key) const { return table_.contains(key); }

  [[noreturn]] void fail(std::string_view key, const std::string& problem) const {
    const toml::node* node = table_.get(key);
    fail_at(node != nullptr ? node->source() : table_.source(),
            fmt::format("'{}' {}: {}", key, place_, problem));
  }

  // Passes the key's value as text to `use`, if the key is there. A list arrives with commas.
  template <class Use>
  void read(std::string_view key, const Use& use) const {
    if (!has(key)) return;
    const auto text = table_[key].is_array() ? join(list(key), ",") : scalar(key, *table_.get(key));
    try {
      use(text);
    } catch (const UsageError& error) {
      fail(key, error.what());
    }
  }

  std::string required_text(std::string_view key) const {
    if (!has(key)) fail(key, "it is missing");
    auto value = scalar(key, *table_.get(key));
    if (value.empty()) fail(key, "it is empty");
    return value;
  }

  // One value stands for a list of one.
  Names list(std::string_view key) const {
    Names values;
    if (const toml::array* array = table_[key].as_array()) {
      for (const auto& entry : *array) values.push_back(scalar(key, entry));
    } else if (has(key)) {
      values.push_back(scalar(key, *table_.get(key)));
    }
    return values;
  }

  Names words(std::string_view key, const Names& placeholders) const {
    auto values = list(key);
    try {
      for (const auto& value : values) check_placeholders(value, placeholders);
    } catch (const UsageError& error) {
      fail(key, error.what());
    }
    return values;
  }

  Names command(std::string_view key, const Names& placeholders) const {
    auto argv = words(key, placeholders);
    if (has(key) && (argv.empty() || (table_[key].is_string() && contains(argv[0], " ")))) {
      fail(
          key,
          R"(it must be a list of a program and its arguments, as in ["./run", "--fast"]; no shell is involved)");
    }
    return argv;
  }

  std::map<std::string, std::string> variables(std::string_view key) const {
    std::map<std::string, std::string> values;
    if (!has(key)) return values;
    if (!table_[key].is_table()) fail(key, R"(it must be a table, as in { NAME = "value" })");
    for (const auto& [name, value] : *table_[key].as_table()) {
      if (name.empty() || contains(name.str(), "="))
        fail(key, fmt::format("'{}' is not a variable's name", name.str()));
      values[std::string(name.str())] = scalar(key, value);
    }
    return values;
  }

  // The tables of [[key]].
  std::vector<Table> tables(const std::string& key, const std::string& named_by, const Names& keys) const {
    std::vector<Table> found;
    const toml::array* array = table_[key].as_array();
    if (!has(key) || (array != nullptr && array->empty())) return found;
    if (array == nullptr || !array->is_array_of_tables()) fail(key, "write each as [[" + key + "]]");
    for (const auto& entry : *array) {
      const auto name = (*entry.as_table())[named_by].value_or(std::string());
      found.emplace_back(*entry.as_table(), file_,
                         name.empty() ? "in [[" + key + "]]" : "in " + key + " '" + name + "'", keys);
    }
    return found;
  }

 private:
  [[noreturn]] void fail_at(const toml::source_region& where, const std::string& problem) const {
    throw UsageError(fmt::format("{}:{}: {}", file_, std::max(1U, where.begin.line), problem));
  }

  std::string scalar(std::string_view key, const toml::node& node) const {
    if (const auto* text = node.as_string()) {
      if (text->get().find('\0') != std::string::npos) fail(key, "it has a NUL character");
      return text->get();
    }
    if (const auto* number = node.as_integer()) return std::to_string(number->get());
    if (const auto* number = node.as_floating_point()) return fmt::format("{}", number->get());
    if (const auto* flag = node.as_boolean()) return flag->get() ? "true" : "false";
    fail(key, "expected a string, a number, true or false");
  }

  const toml::table& table_;
  std::string file_;
  std::string place_;
};

Names scope_keys() { return setting_names() + Names{"each", "arch", "env"}; }

Settings read_settings(const Table& table) {
  Settings settings;
  for (const auto& name : setting_names())
    table.read(name, [&](const auto& text) { parse_setting(settings, name, text); });
  return settings;
}

Scope read_scope(const Table& table) {
  Scope scope{read_settings(table), {}, {}, table.variables("env")};
  table.read("arch", [&](const auto& text) { scope.arch = text; });
  table.read("each", [&](const auto& text) {
    scope.each = from_name<Each>(lower(text));
    if (!scope.each) throw UsageError("'" + text + "' is not arch, device or any");
  });
  return scope;
}

SuiteConfig read_suite(const Table& table) {
  SuiteConfig config{{}, read_scope(table), table.command("list_archs", {"python"})};
  Suite& suite = config.suite;
  suite.name = printable_name(table.required_text("name"));
  if (contains(suite.name, "::"))
    table.fail("name", "it cannot contain '::', which parts a suite from its test");
  suite.framework = table.has("command") ? "command" : "";
  table.read("framework", [&](const auto& text) { suite.framework = resolve_framework_name(text); });
  suite.paths = table.words("paths", {"python"});
  suite.args = table.words("args", {"python"});
  suite.command = table.command("command", {"python", "test"});
  suite.tests = table.list("tests");

  const bool is_command = suite.framework == "command";
  if (is_command && suite.command.empty()) table.fail("command", "it is missing");
  if (is_command && table.has("paths"))
    table.fail("paths", "a command suite has `command` and `tests` instead");
  if (is_command && !table.has("tests")) suite.tests = {suite.name};
  if (!is_command && suite.paths.empty())
    table.fail("paths", "name at least one, or give the suite a `command`");
  for (const char* key : {"command", "tests"}) {
    if (!is_command && table.has(key)) table.fail(key, R"(it is only for framework = "command")");
  }
  return config;
}

Override read_override(const Table& table, const fs::path& base) {
  Override rule{{}, read_settings(table), {}};
  table.required_text("where");
  table.read("where", [&](const auto& text) { rule.where = Filter(text, base); });
  table.read("skip", [&](const auto& text) {
    if (text.empty() || text == "true" || text == "false") throw UsageError("give the reason, as a string");
    rule.skip = text;
  });
  return rule;
}

Device read_device(const Table& table, int index) {
  Device device;
  device.id = printable_name(table.required_text("id"));
  if (contains(device.id, ",")) table.fail("id", "it cannot contain a comma, which parts the ids in a list");
  device.index = index;
  device.declared = true;
  device.vendor = "declared";
  device.env = table.variables("env");
  table.read("vendor", [&](const auto& text) { device.vendor = lower(text); });
  table.read("arch", [&](const auto& text) { device.arch = printable_name(text); });
  table.read("memory", [&](const auto& text) {
    Settings size;
    parse_setting(size, "gpu_memory", text);
    device.memory = size.gpu_memory.value_or(0);
  });
  return device;
}

toml::table parse(const fs::path& path, const std::string& name) {
  std::error_code error;
  if (fs::is_regular_file(path, error) && fs::file_size(path, error) > largest_config) {
    throw UsageError(name + ": a config can be at most 1 MiB");
  }
  const auto text = read_file(path);
  if (!text) throw UsageError("cannot read the config " + name + ": " + std::strerror(errno));
  if (text->starts_with("\xff\xfe") || text->starts_with("\xfe\xff")) {
    throw UsageError(name + ": it is in UTF-16; save it as UTF-8, which TOML requires");
  }
  try {
    return toml::parse(*text);
  } catch (const toml::parse_error& mistake) {
    throw UsageError(fmt::format("{}:{}: {}", name, mistake.source().begin.line, mistake.description()));
  }
}

}  // namespace

std::optional<fs::path> find_config(const std::string& given) {
  if (!given.empty()) return fs::absolute(given).lexically_normal();
  std::error_code ignored;
  for (auto folder = fs::current_path();; folder = folder.parent_path()) {
    if (fs::exists(folder / "testbay.toml", ignored)) return folder / "testbay.toml";
    if (folder == folder.parent_path()) return std::nullopt;
  }
}

Config load_config(const std::string& given) {
  Config config;
  const auto path = find_config(given);
  config.base = path ? path->parent_path() : fs::current_path();
  if (!path) return config;
  const auto name = display_path(*path, fs::current_path());
  const toml::table document = parse(*path, name);
  const Table top(document, name, "at the top level", scope_keys() + Names{"suite", "override", "device"});
  config.scope = read_scope(top);

  const auto suite_keys =
      scope_keys() + Names{"name", "framework", "paths", "args", "command", "tests", "list_archs"};
  for (const Table& table : top.tables("suite", "name", suite_keys)) {
    auto suite = read_suite(table);
    const auto same = [&](const SuiteConfig& other) { return other.suite.name == suite.suite.name; };
    if (std::ranges::any_of(config.suites, same)) table.fail("name", "an earlier suite has this name");
    config.suites.push_back(std::move(suite));
  }
  for (const Table& table : top.tables("override", "", setting_names() + Names{"where", "skip"})) {
    config.overrides.push_back(read_override(table, config.base));
  }
  for (const Table& table : top.tables("device", "id", {"id", "vendor", "arch", "memory", "env"})) {
    auto device = read_device(table, static_cast<int>(config.devices.size()));
    if (std::ranges::count(config.devices, device.id, &Device::id) > 0)
      table.fail("id", "an earlier device has this id");
    config.devices.push_back(std::move(device));
  }
  return config;
}

}  // namespace testbay
