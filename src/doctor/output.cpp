#include "doctor/output.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "os/files.hpp"
#include "text/printable.hpp"
#include "text/strings.hpp"

namespace testbay {
namespace {

// Fixed, since a line is shown before the later ones are known.
constexpr std::size_t health_width = 9;
constexpr std::size_t check_name_width = 11;

}  // namespace

std::size_t count_problems(const std::vector<Check>& checks) {
  return static_cast<std::size_t>(std::ranges::count(checks, Health::problem, &Check::health));
}

void show_check(Console& console, const Check& check) {
  constexpr std::array styles = {Style::good, Style::doubtful, Style::bad};
  const auto health = fmt::format("{:{}}", name_of(check.health), health_width);
  const std::string margin(health_width + check_name_width, ' ');
  console.line(console.paint(styles.at(static_cast<std::size_t>(check.health)), health) +
               fmt::format("{:{}}", check.name, check_name_width) +
               replace_all(printable(check.message), "\n", "\n" + margin));
  if (check.health == Health::problem)
    console.line(margin + console.paint(Style::strong, "fix:") + " " + printable(check.fix));
  console.flush();
}

void show_check_count(Console& console, const std::vector<Check>& checks) {
  const auto problems = count_problems(checks);
  console.line("");
  console.line(problems == 0 ? console.paint(Style::good, "No problems.")
                             : console.paint(Style::bad, plural(problems, "problem") + "."));
  console.flush();
}

void write_checks_json(const std::vector<Check>& checks, const std::string& path) {
  nlohmann::ordered_json report = {{"format", 1}, {"problems", count_problems(checks)}};
  for (const Check& check : checks) {
    report["checks"].push_back({{"name", check.name},
                                {"status", name_of(check.health)},
                                {"message", printable(check.message)},
                                {"fix", printable(check.fix)}});
  }
  write_file(path, report.dump() + '\n');
}

}  // namespace testbay
