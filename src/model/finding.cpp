#include "model/finding.hpp"

#include <algorithm>
#include <unordered_map>
#include <utility>

namespace testbay {

std::string Finding::key() const {
  if (kernel.empty() && file.empty() && kind == finding_kind::api_error) return kind + '\n' + message;
  if (kernel.empty() && file.empty() && allocation.size > 0)
    return kind + '\n' + std::to_string(allocation.size);
  return kind + '\n' + kernel + '\n' + file + '\n' + std::to_string(line);
}

void add_findings(std::vector<Finding>& findings, std::vector<Finding> more) {
  if (more.empty()) return;
  std::unordered_map<std::string, std::size_t> places;
  for (std::size_t i = 0; i < findings.size(); ++i) places.try_emplace(findings[i].key(), i);
  for (auto& finding : more) {
    const auto [place, is_new] = places.try_emplace(finding.key(), findings.size());
    if (is_new) {
      findings.push_back(std::move(finding));
      continue;
    }
    Finding& same = findings[place->second];
    same.count += finding.count;
    for (const unsigned rank : finding.ranks) {
      const auto after = std::ranges::lower_bound(same.ranks, rank);
      if (after == same.ranks.end() || *after != rank) same.ranks.insert(after, rank);
    }
  }
}

bool has_fault(const std::vector<Finding>& findings) {
  return std::ranges::any_of(findings, [](const Finding& f) { return f.kind != finding_kind::tool_error; });
}

}  // namespace testbay
