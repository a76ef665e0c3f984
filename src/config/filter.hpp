// The language of -k: predicates on a test, joined by `and`, `or`, `not` and parentheses.
#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace testbay {

// What an expression is asked about.
struct Subject {
  std::string_view id;
  std::string_view suite;
  std::string_view tool;
  std::string_view arch;
  std::string_view vendor;
  std::span<const std::string> tags;
};

class Filter {
 public:
  // Matches everything.
  Filter() = default;
  // Throws a UsageError that points at the mistake. Paths in exists() are relative to `base`.
  Filter(std::string_view expression, const std::filesystem::path& base);

  bool matches(const Subject& subject) const;

  struct Node;

 private:
  std::shared_ptr<const Node> root_;
};

}  // namespace testbay
