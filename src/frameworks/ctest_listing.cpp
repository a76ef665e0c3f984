#include "frameworks/ctest_listing.hpp"

#include <algorithm>
#include <cctype>
#include <nlohmann/json.hpp>

#include "devices/masks.hpp"
#include "model/error.hpp"
#include "text/json_limits.hpp"
#include "text/printable.hpp"
#include "text/strings.hpp"

namespace testbay {
namespace {

using nlohmann::json;
using Action = EnvChange::Action;

// Slots are read as percentages of a GPU, as RAPIDS uses them. CTest itself gives them no unit.
constexpr unsigned slots_of_whole_gpu = 100;

void add_change(std::vector<EnvChange>& changes, EnvChange change) {
  // A test may hide its GPUs from itself, but it cannot choose others than its lease.
  const bool is_mask = std::ranges::count(mask_variables, change.name) > 0;
  if (!is_mask || (change.action == Action::set && mask_entries(change.value).empty()))
    changes.push_back(std::move(change));
}

// "NAME=path_list_append:VALUE". A reset goes back to what the first `kept` changes have made.
void modify(std::vector<EnvChange>& changes, std::size_t kept, std::string_view text) {
  const std::string name(cut(text, "=").first);
  const auto [operation, value] = cut(cut(text, "=").second, ":");
  if (operation == "reset") {
    const auto later = changes.begin() + static_cast<std::ptrdiff_t>(kept);
    changes.erase(std::remove_if(later, changes.end(), [&](const EnvChange& c) { return c.name == name; }),
                  changes.end());
    return;
  }
  if (operation != "set" && operation != "unset" && !operation.ends_with("_append") &&
      !operation.ends_with("_prepend"))
    throw SetupError("ENVIRONMENT_MODIFICATION has no operation '" + std::string(operation) + "', as in " +
                     std::string(text));
  EnvChange change{name, Action::set, std::string(value), ""};
  if (operation == "unset") change.action = Action::unset;
  if (operation.ends_with("_append")) change.action = Action::append;
  if (operation.ends_with("_prepend")) change.action = Action::prepend;
  if (operation.starts_with("path_list")) change.separator = ":";
  if (operation.starts_with("cmake_list")) change.separator = ";";
  add_change(changes, std::move(change));
}

// Each GPU that a group asks for is the next of the lease. Other resources are each the first of their kind.
void read_resource_groups(const json& groups, CtestEntry& entry) {
  std::map<std::string, std::string> variables = {
      {"CTEST_RESOURCE_GROUP_COUNT", std::to_string(groups.size())}};
  for (std::size_t group = 0; group < groups.size(); ++group) {
    const auto prefix = "CTEST_RESOURCE_GROUP_" + std::to_string(group);
    for (const auto& need : groups[group].at("requirements")) {
      const std::string type = need.at(".type");
      const unsigned slots = need.at("slots");
      const bool is_gpu = type == "gpus" || type == "gpu";
      entry.wants_whole_gpu = entry.wants_whole_gpu || (is_gpu && slots >= slots_of_whole_gpu);
      if (!is_gpu) entry.locks.push_back("resource " + type);
      std::string upper = type;
      std::ranges::transform(upper, upper.begin(),
                             [](unsigned char c) { return static_cast<char>(std::toupper(c)); });
      std::string& types = variables[prefix];
      std::string& given = variables[prefix + "_" + upper];
      if (given.empty()) types += (types.empty() ? "" : ",") + type;
      given += (given.empty() ? "id:" : ";id:") + std::to_string(is_gpu ? entry.gpus++ : 0) +
               ",slots:" + std::to_string(slots);
    }
  }
  if (entry.gpus == 0) return;  // CTest itself ignores the groups unless it is told what the machine has
  for (const auto& [name, value] : variables) entry.invocation.env.push_back({name, Action::set, value});
}

CtestEntry parse_entry(const json& test) {
  json properties = json::object();
  for (const auto& property : test.value("properties", json::array()))
    properties[property.at("name").get<std::string>()] = property.at("value");
  check_whole_numbers(properties, {"SKIP_RETURN_CODE", "slots"});
  const auto names = [&](const char* key) { return properties.value(key, Names{}); };

  CtestEntry entry;
  entry.name = test.at("name");
  entry.invocation = {test.value("command", Names{}), properties.value("WORKING_DIRECTORY", ""), {}};
  auto& changes = entry.invocation.env;
  changes.push_back({"CTEST_INTERACTIVE_DEBUG_MODE", Action::set, "1"});
  for (const auto& text : names("ENVIRONMENT")) {
    const auto [name, value] = cut(text, "=");
    if (!name.empty())
      add_change(changes,
                 {std::string(name), contains(text, "=") ? Action::set : Action::unset, std::string(value)});
  }
  const auto set_plainly = changes.size();
  for (const auto& text : names("ENVIRONMENT_MODIFICATION")) modify(changes, set_plainly, text);

  entry.rules = {std::nullopt,
                 properties.value("WILL_FAIL", false),
                 names("PASS_REGULAR_EXPRESSION"),
                 names("FAIL_REGULAR_EXPRESSION"),
                 names("SKIP_REGULAR_EXPRESSION"),
                 names("REQUIRED_FILES")};
  if (properties.contains("SKIP_RETURN_CODE"))
    entry.rules.skip_status = properties["SKIP_RETURN_CODE"].get<int>();
  if (properties.contains("TIMEOUT")) entry.timeout = properties["TIMEOUT"].get<double>();
  if (properties.contains("TIMEOUT_AFTER_MATCH")) {
    entry.rules.timeout_patterns = properties["TIMEOUT_AFTER_MATCH"].at("regex");
    entry.rules.timeout_after_match = properties["TIMEOUT_AFTER_MATCH"].at("timeout");
  }
  entry.labels = names("LABELS");
  entry.disabled = properties.value("DISABLED", false);
  entry.serial = properties.value("RUN_SERIAL", false);
  entry.depends = names("DEPENDS");
  entry.locks = names("RESOURCE_LOCK");
  entry.sets_up = names("FIXTURES_SETUP");
  entry.rules.may_leave_server = !entry.sets_up.empty();
  entry.cleans_up = names("FIXTURES_CLEANUP");
  entry.fixtures = names("FIXTURES_REQUIRED");
  if (properties.contains("RESOURCE_GROUPS")) read_resource_groups(properties["RESOURCE_GROUPS"], entry);
  return entry;
}

}  // namespace

std::vector<CtestEntry> parse_ctest_listing(std::string_view text) {
  // The project's own CTest scripts can print before it.
  const auto start = text.starts_with('{') ? 0 : text.find("\n{");
  try {
    const auto document = text.substr(std::min(start, text.size()));
    check_json_shape(document);
    const auto listing = json::parse(document);
    std::vector<CtestEntry> entries;
    for (const auto& test : listing.at("tests")) entries.push_back(parse_entry(test));
    return entries;
  } catch (const json::exception& error) {
    throw SetupError(std::string("ctest gave no JSON listing, which needs CMake 3.14 or later: ") +
                     error.what() + "\n" + abridge(printable(text), 1000));
  } catch (const std::invalid_argument& error) {
    throw SetupError(std::string("ctest's listing cannot be read: ") + error.what());
  }
}

}  // namespace testbay
