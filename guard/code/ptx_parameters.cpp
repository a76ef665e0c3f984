#include "code/ptx_parameters.hpp"

#include <cctype>
#include <charconv>
#include <optional>
#include <unordered_map>
#include <utility>

namespace testbay::guard {
namespace {

constexpr std::size_t largest_parameter = 1U << 15U;

bool is_in_name(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_' || letter == '$';
}

bool ends_statement(char letter) { return letter == ';' || letter == '\n' || letter == '\0'; }

bool skip(std::string_view& text, std::string_view start) {
  const bool is_there = text.starts_with(start);
  if (is_there) text.remove_prefix(start.size());
  return is_there;
}

std::optional<std::size_t> take_number(std::string_view& text) {
  std::uint16_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  // PTX takes a leading zero for octal.
  if (error != std::errc() || (text[0] == '0' && end != text.data() + 1)) return std::nullopt;
  text.remove_prefix(static_cast<std::size_t>(end - text.data()));
  return number;
}

std::string_view name_at(std::string_view text, std::size_t start) {
  std::size_t end = start + 1;
  while (end < text.size() && is_in_name(text[end])) ++end;
  return text.substr(start, end - start);
}

struct Load {
  std::size_t width;  // of a lane
  std::vector<std::string_view> targets;
};

// Reads the start of a statement, such as "ld.param.v2.u32 {%a, %b}, [".
std::optional<Load> load_in(std::string_view start) {
  if (!start.ends_with('[') || !(skip(start, "ld.param.") || skip(start, "ld.param::entry.")))
    return std::nullopt;
  std::optional<std::size_t> lanes = 1;
  if (skip(start, "v")) {
    lanes = take_number(start);
    if (!skip(start, ".")) return std::nullopt;
  }
  if (!(skip(start, "b") || skip(start, "u") || skip(start, "s") || skip(start, "f"))) return std::nullopt;
  const auto bits = take_number(start);
  if (!bits || !(start.starts_with(' ') || start.starts_with('\t'))) return std::nullopt;
  Load load{*bits / 8, {}};
  for (std::size_t at = start.find('%'); at != start.npos; at = start.find('%', at + 1))
    load.targets.push_back(name_at(start, at));
  return load.targets.size() == lanes ? std::optional(load) : std::nullopt;
}

}  // namespace

void PtxParameters::read(std::string_view ptx) {
  constexpr std::string_view infix = "_param_";
  std::size_t end = 0;
  std::size_t start_of_function = 0;
  for (std::size_t at = ptx.find(infix); at != ptx.npos; at = ptx.find(infix, end)) {
    const std::size_t earlier = end;
    std::size_t start = at;
    while (start > earlier && is_in_name(ptx[start - 1])) --start;
    const std::string_view name = name_at(ptx, start);
    end = start + name.size();
    std::string_view digits = name.substr(name.rfind(infix) + infix.size());
    const auto number = take_number(digits);
    if (!number || !digits.empty()) continue;

    std::size_t first = start;
    while (first > earlier && !ends_statement(ptx[first - 1])) --first;
    while (ptx[first] == ' ' || ptx[first] == '\t') ++first;
    Function& function = functions_[std::string(name.substr(0, name.rfind(infix)))];
    const Mention mention{function, *number, ptx.substr(first, start - first), ptx.substr(end)};
    const bool is_declared = mention.before.starts_with(".param ");
    if (is_declared && number == 0) {
      mark_used_lanes(ptx.substr(start_of_function, start - start_of_function));
      start_of_function = start;
    }
    function.is_understood = function.is_understood && (is_declared ? declare(mention) : use(mention));
  }
  mark_used_lanes(ptx.substr(start_of_function));
}

// A function is declared again where it has a prototype, or is in several linked files.
bool PtxParameters::declare(Mention mention) {
  auto& parameters = mention.function.parameters;
  const bool is_struct = mention.before.ends_with(" .b8 ") && skip(mention.after, "[");
  const std::size_t size = is_struct ? take_number(mention.after).value_or(0) : 0;
  if (size > largest_parameter || mention.number > parameters.size()) return false;
  if (mention.number == parameters.size()) parameters.push_back({0, size, std::string(size, '\0')});
  return parameters[mention.number].size == size;
}

bool PtxParameters::use(Mention mention) {
  if (mention.number >= mention.function.parameters.size()) return false;
  std::string& mask = mention.function.parameters[mention.number].mask;
  const auto load = load_in(mention.before);
  const auto offset = skip(mention.after, "+") ? take_number(mention.after) : 0;
  if (mask.empty() || !load || !offset || !mention.after.starts_with(']')) {
    mask.clear();
    return true;
  }
  if (*offset + load->targets.size() * load->width > mask.size()) return false;
  for (std::size_t i = 0; i < load->targets.size(); ++i) {
    const Lane lane{mention.function, mention.number, *offset + i * load->width, load->width,
                    load->targets[i]};
    load->targets.size() == 1 ? lane.mark() : lanes_.push_back(lane);
  }
  return true;
}

void PtxParameters::Lane::mark() const {
  std::string& mask = function.parameters[number].mask;
  if (!mask.empty()) mask.replace(offset, width, width, '\xFF');
}

void PtxParameters::mark_used_lanes(std::string_view text) {
  if (lanes_.empty()) return;
  std::unordered_map<std::string_view, std::size_t> uses;
  for (const Lane& lane : lanes_) uses[lane.target] = 0;
  for (std::size_t at = text.find('%'); at != text.npos; at = text.find('%', at + 1)) {
    if (const auto found = uses.find(name_at(text, at)); found != uses.end()) ++found->second;
  }
  for (const Lane& lane : std::exchange(lanes_, {})) {
    if (uses[lane.target] != 1) lane.mark();
  }
}

std::vector<KernelParameter> PtxParameters::of(std::string_view kernel) const {
  const auto found = functions_.find(kernel);
  if (found == functions_.end() || !found->second.is_understood) return {};
  return found->second.parameters;
}

}  // namespace testbay::guard
