#include "cli/own_flags.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "config/config.hpp"
#include "text/printable.hpp"
#include "text/strings.hpp"

namespace testbay {
namespace {

std::string config_named_in(const Names& arguments) {
  std::string given;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (arguments[i] == "--config" && i + 1 < arguments.size()) given = arguments[i + 1];
    if (arguments[i].starts_with("--config=")) given = cut(arguments[i], "=").second;
  }
  return given;
}

std::string describe(const OwnOption& option) {
  std::string usage = option.flags.empty() ? "$" + option.env : join(option.flags, ",");
  if (option.type != OptionType::boolean && !option.flags.empty())
    usage += " " + (option.choices.empty() ? "<" + std::string(name_of(option.type)) + ">"
                                           : join(option.choices, "|"));
  Names facts;
  if (option.required) facts.emplace_back("required");
  if (!option.flags.empty() && !option.env.empty()) facts.push_back("or $" + option.env);
  if (!option.default_text.empty()) facts.push_back("by default " + option.default_text);
  return fmt::format("  {:<28}  {}{}\n", usage, option.help,
                     facts.empty() ? "" : " (" + join(facts, "; ") + ")");
}

bool is_truth_value(const std::string& text) { return lower(text) == "true" || lower(text) == "false"; }

}  // namespace

OwnFlags take_own_flags(Names& arguments, const std::function<bool(const std::string&)>& takes_value,
                        Options& options) {
  OwnFlags own;
  ConfigOutline outline;
  try {
    outline = load_outline(config_named_in(arguments));
  } catch (const UsageError& error) {
    own.error = error;
  }
  for (const OwnOption& option : outline.options) {
    own.flags = own.flags + option.flags;
    if (!option.flags.empty() || !option.env.empty()) own.help += describe(option);
  }
  if (!own.help.empty() || !outline.description.empty())
    own.help = printable(outline.name + ":" + (outline.description.empty() ? "" : " " + outline.description) +
                         "\n" + own.help);

  Names rest;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const std::string& argument = arguments[i];
    const std::string flag(cut(argument, "=").first);
    const auto option = std::ranges::find_if(
        outline.options, [&](const OwnOption& o) { return std::ranges::count(o.flags, flag) > 0; });
    const bool has_next = i + 1 < arguments.size();
    if (option == outline.options.end()) {
      rest.push_back(argument);
      if (has_next && argument.starts_with('-') && takes_value(argument)) rest.push_back(arguments[++i]);
      continue;
    }
    std::string value(cut(argument, "=").second);
    if (flag == argument && option->type == OptionType::boolean) {
      value = has_next && is_truth_value(arguments[i + 1]) ? arguments[++i] : "true";
    } else if (flag == argument) {
      if (!has_next) throw UsageError(flag + " needs a value");
      value = arguments[++i];
    }
    const bool adds = option->type == OptionType::list && options.own.contains(option->name);
    options.own[option->name] = adds ? options.own[option->name] + "," + value : value;
  }
  arguments = std::move(rest);
  return own;
}

}  // namespace testbay
