#include "config/variables.hpp"

#include "model/error.hpp"
#include "os/glob.hpp"
#include "text/strings.hpp"

namespace testbay {
namespace {

constexpr std::size_t longest_value = 1U << 17U;  // Linux allows no more in one argument

std::string replace(std::string_view text, const Replacer& value_of, std::size_t width_of_brace) {
  std::string result;
  while (!text.empty()) {
    const char first = text[0];
    if (consume(text, "{{") || consume(text, "}}")) {
      result.append(width_of_brace, first);
    } else if (consume(text, "{")) {
      if (!contains(text, "}")) throw UsageError("a '{' is not closed; write '{{' for a brace");
      result += value_of(cut(text, "}").first);
      text = cut(text, "}").second;
      if (result.size() > longest_value) throw UsageError("its placeholders make it longer than 128 KiB");
    } else {
      result += first;
      text.remove_prefix(1);
    }
  }
  return result;
}

}  // namespace

std::string with_braces_doubled(std::string_view text) {
  return replace_all(replace_all(text, "{", "{{"), "}", "}}");
}

std::string replace_placeholders(std::string_view text, const Replacer& value_of) {
  return replace(text, value_of, 1);
}

Variables::Variables(const std::filesystem::path& root)
    : root_(root), values_(std::make_shared<decltype(values_)::element_type>()) {
  set("root", {OptionType::path, root});
  set("cwd", {OptionType::path, std::filesystem::current_path()});
}

const Variable& Variables::at(std::string_view name) const {
  if (name == "python") return python_;
  if (const auto found = values_->find(name); found != values_->end()) return found->second;
  std::vector<std::string> known = {"python"};
  for (const auto& [other, variable] : *values_) known.push_back(other);
  throw UsageError("there is no option '" + std::string(name) + "'" + suggest(name, known));
}

// {name.parent} is the folder above the path, once its links are resolved.
std::string Variables::value_of(std::string_view name) const {
  auto parts = split(name, '.');
  std::filesystem::path value;
  try {
    value = at(parts[0]).text;
  } catch (const UsageError& error) {
    throw UsageError("unknown placeholder {" + std::string(name) +
                     "} (write '{{' for a brace): " + error.what());
  }
  for (std::size_t i = 1; i < parts.size(); ++i) {
    if (parts[i] != "parent") throw UsageError("{" + std::string(name) + "}: only .parent can follow a name");
    if (value.empty()) continue;
    std::error_code error;
    auto resolved = std::filesystem::weakly_canonical(root_ / value, error);
    if (error) throw UsageError("cannot resolve " + value.string() + ": " + error.message());
    value = (resolved.has_filename() ? resolved : resolved.parent_path()).parent_path();
  }
  return value;
}

std::string Variables::expand(std::string_view text) const {
  return replace_placeholders(text, [&](std::string_view name) { return value_of(name); });
}

std::vector<std::string> Variables::spread(std::string_view text) const {
  const auto name = cut(cut(text, "{").second, "}").first;
  const bool is_list = text.size() == name.size() + 2 && has(name) && at(name).type == OptionType::list;
  return is_list ? split_list(at(name).text) : std::vector{expand(text)};
}

std::string Variables::expand_all_but_test(std::string_view text) const {
  const auto keep_test = [&](std::string_view name) {
    return name == "test" ? "{test}" : with_braces_doubled(value_of(name));
  };
  return replace(text, keep_test, 2);
}

std::string Variables::expand_pattern(std::string_view text) const {
  const auto pattern =
      replace_placeholders(text, [&](std::string_view name) { return as_pattern(value_of(name)); });
  return (std::filesystem::path(as_pattern(root_.native())) / pattern).lexically_normal();
}

bool Variables::lacks_value(std::string_view text) const {
  bool lacks = false;
  replace_placeholders(text, [&](std::string_view name) {
    lacks = value_of(name).empty() || lacks;
    return "";
  });
  return lacks;
}

}  // namespace testbay
