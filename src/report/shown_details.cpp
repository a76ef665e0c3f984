#include "report/shown_details.hpp"

#include <algorithm>
#include <vector>

#include "report/describe.hpp"
#include "text/strings.hpp"

namespace testbay {
namespace {

// Addresses are ignored when lines are compared, because they differ from one process to the next.
std::string without_addresses(std::string_view line) {
  std::string text(line);
  for (auto at = text.find("0x"); at != std::string::npos; at = text.find("0x", at + 2)) {
    constexpr std::size_t shortest_address = 9;  // a 32-bit number is more likely the test's data
    const auto digits = std::min(text.find_first_not_of("0123456789abcdef", at + 2), text.size()) - (at + 2);
    if (digits >= shortest_address) text.erase(at + 2, digits);
  }
  return text;
}

struct LineComparison {
  Names added;
  std::size_t repeated = 0;
};

// Adds the text's lines to `shown`. Blank lines are ignored.
LineComparison add_lines(std::string_view text, std::set<std::string>& shown) {
  LineComparison comparison;
  std::set<std::string> added;
  for (const auto line : split(text, '\n')) {
    if (trim(line).empty()) continue;
    if (auto key = without_addresses(line); shown.contains(key)) {
      ++comparison.repeated;
    } else {
      added.insert(std::move(key));
      comparison.added.emplace_back(line);
    }
  }
  shown.merge(added);
  return comparison;
}

}  // namespace

std::optional<std::string> ShownDetails::add(const Result& failure) {
  const bool has_findings = failure.outcome == Outcome::findings;
  Names news;
  for (Finding finding : has_findings ? failure.findings : std::vector<Finding>{}) {
    const auto [shown, is_new] = finding_lines_.try_emplace(finding.key());
    if (is_new) news.push_back(describe_finding(finding));
    finding.count = 1;  // it varies between attempts, and says nothing new about the fault
    const auto added = add_lines(describe_finding(finding), shown->second).added;
    if (!is_new && !added.empty()) news.push_back(finding_title(finding) + ": " + join(added, "\n"));
  }
  const auto [added, repeated] =
      add_lines(has_findings ? cut(failure.message, "\n").second : failure.message, message_lines_);
  if (!first_message_lines_) {
    first_message_lines_ = added.size();
    return std::nullopt;
  }
  // A verdict's note leaves the first message whole. Other values in the same failure leave most of it.
  const bool has_only_notes = repeated > 0 && repeated >= *first_message_lines_;
  if (!added.empty() && !has_findings && !has_only_notes) {
    if (repeated <= added.size()) return std::nullopt;
    news.emplace_back("this attempt's message differs in:");
  }
  return join(news + added, "\n");
}

}  // namespace testbay
