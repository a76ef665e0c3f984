#include "tools/sanitizer_options.hpp"

#include "text/strings.hpp"

namespace testbay {

// "  --padding arg (=0)   Size in bytes" or "  -q [ --quiet ]   Controls". A description is indented further.
SanitizerOptions::SanitizerOptions(std::string_view help) {
  for (std::string_view line : split(help, '\n')) {
    if (!consume(line, "  ") || !line.starts_with('-')) continue;
    if (!line.starts_with("--")) line = cut(line, "[ ").second;
    const auto [option, rest] = cut(line, " ");
    wants_yes_or_no_.emplace(option, rest.starts_with("arg (=no)") || rest.starts_with("arg (=yes)"));
  }
}

bool SanitizerOptions::offers(std::string_view arg) const {
  return wants_yes_or_no_.contains(cut(arg, "=").first);
}

std::vector<std::string> SanitizerOptions::with_switch_values(std::vector<std::string> args) const {
  for (std::size_t i = 0; i < args.size(); ++i) {
    const auto option = wants_yes_or_no_.find(args[i]);
    const bool value_follows = i + 1 < args.size() && !args[i + 1].starts_with('-');
    if (option != wants_yes_or_no_.end() && option->second && !value_follows) args[i] += "=yes";
  }
  return args;
}

}  // namespace testbay
