#include "config/launch_options.hpp"

#include "model/error.hpp"
#include "text/shell.hpp"
#include "text/strings.hpp"

namespace testbay {

LaunchOptions overlay(LaunchOptions lower, const LaunchOptions& upper) {
  if (!upper.command.empty()) lower.command = upper.command;
  if (!upper.local_rank_variable.empty()) lower.local_rank_variable = upper.local_rank_variable;
  if (upper.visible_gpus) lower.visible_gpus = upper.visible_gpus;
  if (upper.remote) lower.remote = upper.remote;
  return lower;
}

std::vector<std::string> parse_launcher_line(const std::string& text) {
  auto words = shell_words(text);
  if (!words) throw UsageError("a quote is not closed in " + text);
  if (words->empty() || words->front().empty()) throw UsageError("it names no program");
  return std::move(*words);
}

VisibleGpus parse_visible_gpus(const std::string& text) {
  if (const auto visible = from_name<VisibleGpus>(lower(text))) return *visible;
  throw UsageError("'" + text + "' is not own or all");
}

}  // namespace testbay
