#include "model/finding.hpp"

#include <algorithm>
#include <utility>

namespace testbay {

std::string Finding::key() const {
  if (kernel.empty() && file.empty() && kind == finding_kind::api_error) return kind + '\n' + message;
  return kind + '\n' + kernel + '\n' + file + '\n' + std::to_string(line);
}

void add_finding(std::vector<Finding>& findings, Finding finding) {
  const auto same = std::ranges::find(findings, finding.key(), &Finding::key);
  if (same == findings.end()) {
    findings.push_back(std::move(finding));
  } else {
    same->count += finding.count;
    for (const unsigned rank : finding.ranks) {
      const auto place = std::ranges::lower_bound(same->ranks, rank);
      if (place == same->ranks.end() || *place != rank) same->ranks.insert(place, rank);
    }
  }
}

void add_findings(std::vector<Finding>& findings, std::vector<Finding> more) {
  for (auto& finding : more) add_finding(findings, std::move(finding));
}

bool has_fault(const std::vector<Finding>& findings) {
  return std::ranges::any_of(findings, [](const Finding& f) { return f.kind != finding_kind::tool_error; });
}

}  // namespace testbay
