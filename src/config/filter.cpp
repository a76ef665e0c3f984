#include "config/filter.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <vector>

#include "devices/architecture.hpp"
#include "model/error.hpp"
#include "model/names.hpp"
#include "text/strings.hpp"

namespace testbay {
namespace {

enum class Kind { id, suite, tag, tool, arch, vendor, exists, word, all, any, negation };

}  // namespace

struct Filter::Node {
  Kind kind;
  std::string argument;
  std::vector<Node> operands;
};

namespace {

using Node = Filter::Node;

constexpr int deepest = 64;

class Parser {
 public:
  Parser(std::string_view text, std::filesystem::path base)
      : text_(text), rest_(text), base_(std::move(base)) {}

  Node parse() {
    Node root = parse_list(Kind::any, 0);
    if (!peek().empty()) fail("expected 'and' or 'or'");
    return root;
  }

 private:
  [[noreturn]] void fail(const std::string& problem) const {
    throw UsageError(fmt::format("{} at column {} of the expression '{}'", problem,
                                 text_.size() - rest_.size() + 1, text_.substr(0, 200)));
  }

  // A parenthesis, or a word.
  std::string_view peek() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    return rest_.substr(0, std::max<std::size_t>(1, rest_.find_first_of(" \t\r\n()")));
  }

  bool accept(std::string_view token) {
    if (lower(peek()) != token) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  Node parse_list(Kind kind, int depth) {
    Node list{kind, "", {}};
    do {
      list.operands.push_back(kind == Kind::any ? parse_list(Kind::all, depth) : parse_term(depth));
    } while (accept(kind == Kind::any ? "or" : "and"));
    return list;
  }

  Node parse_term(int depth) {
    if (depth > deepest) fail(fmt::format("more than {} levels of nesting", deepest));
    if (accept("not")) return {Kind::negation, "", {parse_term(depth + 1)}};
    if (accept("(")) {
      Node inner = parse_list(Kind::any, depth + 1);
      if (!accept(")")) fail("expected ')'");
      return inner;
    }
    const std::string word = lower(peek());
    if (word.empty() || word == ")" || word == "and" || word == "or") fail("expected a word or a predicate");
    if (at_quote()) return {Kind::word, lower(take_quoted()), {}};
    if (!rest_.substr(word.size()).starts_with('(')) {
      rest_.remove_prefix(word.size());
      return {Kind::word, word, {}};
    }
    return parse_predicate(word);
  }

  Node parse_predicate(const std::string& name) {
    const std::vector<std::string> names = {"id", "suite", "tag", "tool", "arch", "vendor", "exists"};
    const auto found = std::ranges::find(names, name);
    if (found == names.end()) fail("unknown predicate '" + name + "'" + suggest(name, names) + ",");
    rest_.remove_prefix(name.size() + 1);
    const auto kind = static_cast<Kind>(found - names.begin());
    std::string argument = take_argument();
    if (!accept(")")) fail("expected ')'");
    if (kind == Kind::exists) argument = base_ / argument;
    if (kind == Kind::tool || kind == Kind::vendor) argument = lower(argument);
    return {kind, argument, {}};
  }

  bool at_quote() { return peek().starts_with('"') || peek().starts_with('\''); }

  std::string take_quoted() {
    const auto end = rest_.find(rest_[0], 1);
    if (end == std::string_view::npos) fail("a quote is not closed");
    std::string quoted(rest_.substr(1, end - 1));
    rest_.remove_prefix(end + 1);
    return quoted;
  }

  std::string take_argument() {
    if (at_quote()) return take_quoted();
    std::size_t end = 0;
    for (int open = 0; end < rest_.size() && (rest_[end] != ')' || open > 0); ++end) {
      if (rest_[end] == '(') ++open;
      if (rest_[end] == ')') --open;
    }
    std::string argument(trim(rest_.substr(0, end)));
    if (argument.empty()) fail("expected an argument");
    rest_.remove_prefix(end);
    return argument;
  }

  std::string_view text_;
  std::string_view rest_;
  std::filesystem::path base_;
};

bool holds(const Node& node, const Subject& subject) {
  const auto operand_holds = [&](const Node& operand) { return holds(operand, subject); };
  const auto matches = [&](std::string_view text) { return glob_match(node.argument, text); };
  std::error_code ignored;
  switch (node.kind) {
    case Kind::id: return matches(subject.id);
    case Kind::suite: return matches(subject.suite);
    case Kind::tag: return std::ranges::any_of(subject.tags, matches);
    case Kind::tool: return subject.tool.empty() ? node.argument == "none" : matches(subject.tool);
    case Kind::arch: return in_family(subject.arch, node.argument);
    case Kind::vendor: return matches(subject.vendor);
    case Kind::exists: return std::filesystem::exists(node.argument, ignored);
    case Kind::word: return contains(lower(subject.id), node.argument);
    case Kind::all: return std::ranges::all_of(node.operands, operand_holds);
    case Kind::any: return std::ranges::any_of(node.operands, operand_holds);
    case Kind::negation: break;
  }
  return !operand_holds(node.operands.at(0));
}

}  // namespace

Filter::Filter(std::string_view expression, const std::filesystem::path& base) {
  if (!trim(expression).empty()) root_ = std::make_shared<Node>(Parser(expression, base).parse());
}

bool Filter::matches(const Subject& subject) const { return !root_ || holds(*root_, subject); }

}  // namespace testbay
