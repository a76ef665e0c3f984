#include "cli/config_flags.hpp"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>

#include "cli/flags.hpp"
#include "config/config.hpp"
#include "text/printable.hpp"
#include "text/strings.hpp"

namespace testbay {
namespace {

ConfigOutline load_named_config(Names arguments) {
  Options options;
  CLI::App app;
  app.allow_extras()->set_help_flag();
  app.option_defaults()->take_last();
  add_config_flag(app, options);
  try {
    app.parse(arguments);
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }
  return load_outline(options.config);
}

std::string help_line(const OwnOption& option) {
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

// A config's flags shadow the built-in ones, but CLI11 refuses a name twice in one command. So they go in a
// hidden subcommand, which is entered at once and passes all other arguments to the verb.
CLI::App& enter_hidden_command(CLI::App& verb, Names& arguments) {
  CLI::App* command = verb.add_subcommand("internal-config-flags")->fallthrough()->silent()->group("");
  command->set_help_flag();
  command->preparse_callback([command](std::size_t) { command->disabled(); });  // or --help would mention it
  arguments.insert(arguments.end() - 1, command->get_name());
  return *command;
}

void declare_flag(CLI::App& command, const OwnOption& option, const std::string& flag, Names& unparsed,
                  Options& options) {
  const bool is_bool = option.type == OptionType::boolean;
  const auto store = [=, &unparsed, &options](std::string value) {
    if (flag.size() == 2 && value.starts_with('=')) value.erase(0, 1);  // CLI11 leaves it there in -s=3
    // A bool takes the next argument only if that is true or false, since any other is a path.
    if (const auto next = unparsed.empty() ? "" : lower(unparsed.back());
        is_bool && (next == "true" || next == "false")) {
      value = next;
      unparsed.pop_back();
    }
    const bool appends = option.type == OptionType::list && options.own.contains(option.name);
    options.own[option.name] = appends ? options.own[option.name] + "," + value : value;
  };
  (is_bool ? command.add_flag(flag) : command.add_option(flag))->each(store)->trigger_on_parse();
  // An empty value becomes an argument of its own, because after --name= CLI11 would take the next one.
  for (std::size_t i = 0; i < unparsed.size() && !is_bool; ++i) {
    if (unparsed[i] != flag + "=") continue;
    unparsed[i] = flag;
    unparsed.emplace(unparsed.begin() + static_cast<std::ptrdiff_t>(i));
  }
}

}  // namespace

ConfigFlags add_config_flags(CLI::App& verb, Names& arguments, Options& options) {
  ConfigOutline config;
  try {
    config = load_named_config(arguments);
  } catch (const UsageError& error) {
    return {{}, error};
  }
  ConfigFlags flags;
  std::string help;
  CLI::App& command = enter_hidden_command(verb, arguments);
  for (const OwnOption& option : config.options) {
    for (const auto& flag : option.flags) declare_flag(command, option, flag, arguments, options);
    flags.names = flags.names + option.flags;
    if (!option.flags.empty() || !option.env.empty()) help += help_line(option);
  }
  if (!help.empty() || !config.description.empty()) {
    const auto title = config.name + ":" + (config.description.empty() ? "" : " " + config.description);
    verb.footer(printable(title + "\n" + help) + "\n" + verb.get_footer());
  }
  return flags;
}

}  // namespace testbay
