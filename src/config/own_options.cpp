#include "config/own_options.hpp"

#include <algorithm>
#include <cctype>
#include <set>

#include "model/error.hpp"
#include "text/strings.hpp"
#include "text/units.hpp"

namespace testbay {
namespace {

constexpr std::size_t most_options = 200;

Table table_of(const Table& top, const std::string& name) {
  return top.table("options", "", {})
      .table(name, "in [options." + name + "]",
             {"flag", "env", "default", "type", "choices", "required", "help"});
}

bool is_word(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '-';
  });
}

OptionType read_type(const Table& table) {
  if (!table.has("type")) {
    if (table.has("default", Value::Kind::boolean)) return OptionType::boolean;
    return table.has("default", Value::Kind::list) ? OptionType::list : OptionType::string;
  }
  const auto name = lower(table.literal("type"));
  const auto type = from_name<OptionType>(name);
  if (!type)
    table.fail("type", "there is no type '" + name + "'" +
                           suggest(name, {names_of<OptionType>.begin(), names_of<OptionType>.end()}));
  return *type;
}

// Checks the text against the option's type and choices, and returns its canonical spelling.
std::string normalise(const OwnOption& option, const std::string& text, const std::filesystem::path& folder) {
  const auto expect = [&](bool valid, const std::string& what) {
    if (!valid) throw UsageError("'" + text + "' is not " + what);
  };
  if (text.empty()) return option.type == OptionType::boolean ? "false" : "";
  for (const auto& entry : option.type == OptionType::list ? split_list(text) : Names{text}) {
    if (option.choices.empty() || std::ranges::count(option.choices, entry) > 0) continue;
    throw UsageError("'" + entry + "' is not allowed" + suggest(entry, option.choices));
  }
  auto word = lower(trim(text));
  switch (option.type) {
    case OptionType::path: return (folder / text).lexically_normal();
    case OptionType::integer: expect(to_number<long>(word).has_value(), "a whole number"); return word;
    case OptionType::duration:
      expect(parse_duration(word).has_value(), "a duration, such as 90, 90s or 5m");
      return word;
    case OptionType::boolean: {
      const bool yes = word == "true" || word == "1" || word == "yes" || word == "on";
      expect(yes || word == "false" || word == "0" || word == "no" || word == "off", "true or false");
      return yes ? "true" : "false";
    }
    case OptionType::list: return join(split_list(text), ",");
    default: return text;
  }
}

// Gives the options their values. A default may use other options, so those are resolved first.
class OptionResolver {
 public:
  OptionResolver(const Table& top, const std::map<std::string, std::string>& given,
                 const Environment& environment, Variables& variables)
      : top_(top), given_(given), environment_(environment), variables_(variables) {}

  void bind_all(bool check_required) {
    for (const OwnOption& option : options_) {
      bind(option);
      if (!check_required || !option.required || !variables_.at(option.name).text.empty()) continue;
      throw UsageError(top_.position("options") + ": the option '" + option.name + "' needs a value" +
                       (option.flags.empty() ? "" : "; pass " + option.flags[0]) +
                       (option.env.empty() ? "" : "; set " + option.env));
    }
  }

 private:
  void bind(const OwnOption& option) {
    if (variables_.has(option.name)) return;
    const Table table = table_of(top_, option.name);
    const bool is_cycle = std::ranges::count(chain_, option.name) > 0;
    chain_.push_back(option.name);
    if (is_cycle) table.fail("default", "the defaults form a cycle: " + join(chain_, " -> "));
    std::string value;
    table.locate_errors("default", [&] {
      replace_placeholders(option.default_text, [&](std::string_view name) {
        const auto other = std::ranges::find(options_, cut(name, ".").first, &OwnOption::name);
        if (other != options_.end()) bind(*other);
        return "";
      });
      const bool lacks_value = variables_.lacks_value(option.default_text);
      value = normalise(option, lacks_value ? "" : variables_.expand(option.default_text), variables_.root());
    });
    chain_.pop_back();
    variables_.set(option.name, {option.type, from_user(option).value_or(value)});
  }

  // An empty environment variable counts as unset, because CI systems use that for "not chosen".
  std::optional<std::string> from_user(const OwnOption& option) const {
    const auto flag = given_.find(option.name);
    const auto text = flag != given_.end() ? flag->second : lookup(environment_, option.env).value_or("");
    if (flag == given_.end() && text.empty()) return std::nullopt;
    try {
      return normalise(option, text, std::filesystem::current_path());
    } catch (const UsageError& error) {
      throw UsageError((flag != given_.end() ? option.flags[0] : option.env) + ": " + error.what());
    }
  }

  const Table& top_;
  const std::map<std::string, std::string>& given_;
  const Environment& environment_;
  Variables& variables_;
  std::vector<OwnOption> options_ = read_own_options(top_);
  Names chain_;
};

}  // namespace

std::vector<OwnOption> read_own_options(const Table& top) {
  const Table all = top.table("options", "in [options]", {});
  if (all.keys().size() > most_options)
    top.fail("options", "there can be at most " + std::to_string(most_options));
  std::vector<OwnOption> options;
  std::set<std::string> flags;
  for (const auto& name : all.keys()) {
    if (!is_word(name)) all.fail(name, "a name has only letters, digits, '_' and '-'");
    if (Variables().has(name) || name == "test")
      all.fail(name, "{" + name + "} is built in; choose another name");
    const Table table = table_of(top, name);
    options.push_back({name, read_type(table), split_list(table.literal("flag")), table.literal("env"),
                       table.literal("default"), split_list(table.literal("choices")), table.flag("required"),
                       table.literal("help")});
    for (const auto& flag : options.back().flags) {
      const bool is_long = flag.starts_with("--") && is_word(flag.substr(2));
      if (!is_long && (flag.size() != 2 || flag[0] != '-' || flag == "--"))
        table.fail("flag", "'" + flag + "' is not like --name or -n");
      if (flag == "--config" || flag == "--help") table.fail("flag", flag + " is needed to read the config");
      if (!flags.insert(flag).second) table.fail("flag", "another option has " + flag);
    }
  }
  return options;
}

void bind_own_options(const Table& top, const std::map<std::string, std::string>& given,
                      const Environment& environment, bool check_required, Variables& variables) {
  OptionResolver(top, given, environment, variables).bind_all(check_required);
}

}  // namespace testbay
