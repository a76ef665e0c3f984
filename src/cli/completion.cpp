#include "cli/completion.hpp"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>

#include "model/error.hpp"
#include "os/files.hpp"
#include "text/embedded.hpp"
#include "text/shell.hpp"
#include "text/strings.hpp"

namespace testbay {
namespace {

// A flag, or a verb's positional arguments.
struct Completable {
  std::vector<std::string> flags;  // with their dashes; none for the positional ones
  std::string help;
  std::string type;     // empty if no value follows
  std::string choices;  // separated by spaces; if there are none, a value is completed as a file
};

// In a type name such as LIST|gpu|cpu, a word in capitals is a placeholder, and any other is a choice.
std::string choices_in(std::string_view type) {
  std::vector<std::string> choices;
  for (const auto word : split(type, '|')) {
    if (!word.empty() && lower(word) == word) choices.emplace_back(word);
  }
  return join(choices, " ");
}

std::vector<Completable> completables_of(const CLI::App& command) {
  std::vector<Completable> all;
  for (const CLI::Option* option : command.get_options()) {
    if (option->get_group().empty()) continue;  // hidden from --help too
    Completable& one = all.emplace_back();
    for (const auto& name : option->get_snames()) one.flags.push_back("-" + name);
    for (const auto& name : option->get_lnames()) one.flags.push_back("--" + name);
    one.help = option->get_description();
    // CLI11 adds a validator's description after a colon.
    if (option->get_items_expected_max() > 0) one.type = cut(option->get_type_name(), ":").first;
    one.choices = choices_in(one.type);
  }
  return all;
}

std::vector<const CLI::App*> verbs_of(const CLI::App& app) { return app.get_subcommands({}); }

std::string bash_case(const std::string& label, const CLI::App& command) {
  std::vector<std::string> flags;
  std::vector<std::string> values;
  std::vector<std::string> verbs;
  for (const CLI::App* verb : verbs_of(command)) verbs.push_back(verb->get_name());
  if (!verbs.empty()) values.push_back("[positional]=" + shell_quoted(join(verbs, " ")));
  for (const Completable& one : completables_of(command)) {
    flags.insert(flags.end(), one.flags.begin(), one.flags.end());
    if (one.type.empty()) continue;
    for (const auto& key : one.flags.empty() ? std::vector<std::string>{"positional"} : one.flags)
      values.push_back(fmt::format("[{}]={}", key, shell_quoted(one.choices)));
  }
  return fmt::format("    {})\n      flags={}\n      values=({})\n      ;;\n", label,
                     shell_quoted(join(flags, " ")), join(values, " "));
}

std::string bash_table(const CLI::App& app) {
  std::string table = bash_case("''", app);
  for (const CLI::App* verb : verbs_of(app)) table += bash_case(verb->get_name(), *verb);
  return table;
}

std::string with_backslashes(std::string_view text, std::string_view special) {
  std::string result;
  for (const char c : text) {
    if (c == '\\' || special.find(c) != std::string_view::npos) result += '\\';
    result += c;
  }
  return result;
}

// The specs for zsh's `_arguments`. Each begins with a star, because any flag may be repeated.
std::string zsh_case(const std::string& label, const CLI::App& command) {
  std::string lines;
  const auto add = [&lines](const std::string& word) { lines += "        " + shell_quoted(word) + "\n"; };
  for (const Completable& one : completables_of(command)) {
    std::string value;
    if (!one.type.empty())
      value = fmt::format(":{}:{}", one.type, one.choices.empty() ? "_files" : "(" + one.choices + ")");
    if (one.flags.empty()) add("*" + value);
    for (const auto& flag : one.flags) {
      const char* joint = flag.starts_with("--") ? "=" : "+";
      add(fmt::format("*{}{}[{}]{}", flag, value.empty() ? "" : joint, with_backslashes(one.help, "[]:"),
                      value));
    }
  }
  std::vector<std::string> verbs;
  for (const CLI::App* verb : verbs_of(command))
    verbs.push_back(verb->get_name() + ":" + verb->get_description());
  return fmt::format("    {})\n      verbs=({})\n      specs=(\n{}      )\n      ;;\n", label,
                     shell_line(verbs), lines);
}

std::string zsh_table(const CLI::App& app) {
  std::string table = zsh_case("''", app);
  for (const CLI::App* verb : verbs_of(app)) table += zsh_case(verb->get_name(), *verb);
  return table;
}

// Within fish's single quotes, unlike a POSIX shell's, a backslash escapes.
std::string fish_quoted(std::string_view text) { return "'" + with_backslashes(text, "'") + "'"; }

std::string fish_lines(const std::string& label, const CLI::App& command) {
  const auto start = fmt::format("complete -c testbay -n '__testbay_verb_is {}'", label);
  std::string lines;
  for (const CLI::App* verb : verbs_of(command))
    lines += fmt::format("{} -a {} -d {}\n", start, verb->get_name(), fish_quoted(verb->get_description()));
  for (const Completable& one : completables_of(command)) {
    lines += start;
    for (const auto& flag : one.flags)
      lines += flag.starts_with("--") ? " -l " + flag.substr(2) : " -s " + flag.substr(1);
    if (!one.type.empty()) {
      if (!one.flags.empty()) lines += " -r";
      lines += one.choices.empty() ? " -F" : " -f -a " + fish_quoted(one.choices);
    }
    lines += " -d " + fish_quoted(one.help) + "\n";
  }
  return lines;
}

std::string fish_table(const CLI::App& app) {
  std::string table = fish_lines("\"\"", app);
  for (const CLI::App* verb : verbs_of(app)) table += fish_lines(verb->get_name(), *verb);
  return table;
}

// Each has a file completion.NAME beside this one, into which its table goes.
struct CompletedShell {
  std::string_view name;
  std::string (*table)(const CLI::App&);
};
constexpr std::array<CompletedShell, 3> completed_shells = {
    {{"bash", bash_table}, {"zsh", zsh_table}, {"fish", fish_table}}};

std::vector<std::string> completed_shell_names() {
  std::vector<std::string> names;
  names.reserve(completed_shells.size());
  for (const CompletedShell& shell : completed_shells) names.emplace_back(shell.name);
  return names;
}

}  // namespace

const CLI::App& add_completion_verb(CLI::App& app) {
  CLI::App& verb = *app.add_subcommand("completion", "Print a shell's completion script");
  verb.add_option("shell", "The shell that is to read it")
      ->type_name(join(completed_shell_names(), "|"))
      ->required();
  return verb;
}

void print_completion(const CLI::App& verb) {
  const auto name = verb.get_option("shell")->as<std::string>();
  const auto* shell = std::ranges::find(completed_shells, name, &CompletedShell::name);
  if (shell == completed_shells.end())
    throw UsageError("unknown shell '" + name + "'" + suggest(name, completed_shell_names()));
  const auto script = std::ranges::find(completion_files(), "completion." + name, &EmbeddedFile::name);
  write_file("-", replace_all(script->content, "# TABLE\n", shell->table(*verb.get_parent())));
}

}  // namespace testbay
