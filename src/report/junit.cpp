// JUnit XML, in the form that Jenkins and GitLab both read.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <pugixml.hpp>
#include <sstream>

#include "os/files.hpp"
#include "report/describe.hpp"
#include "report/files.hpp"
#include "text/printable.hpp"
#include "text/strings.hpp"

namespace testbay {
namespace {

constexpr std::size_t longest_output = 32'000;

struct Totals {
  std::map<std::string, unsigned> elements;  // by the name of the test case's child
  unsigned tests = 0;
  double seconds = 0;

  void add(const std::string& element, const Result& result) {
    ++elements[element];
    ++tests;
    seconds += result.seconds;
  }
};

void set(pugi::xml_node node, const char* name, const std::string& value) {
  node.append_attribute(name) = printable_name(value).c_str();
}

void set_totals(pugi::xml_node node, Totals totals) {
  node.append_attribute("tests") = totals.tests;
  node.append_attribute("failures") = totals.elements["failure"];
  node.append_attribute("errors") = totals.elements["error"];
  set(node, "time", fmt::format("{:.3f}", totals.seconds));
}

// The name includes the target and the tool, because Jenkins and GitLab merge tests with equal names.
std::string with_lane(const std::string& name, const LaneKey& lane) {
  const auto words = describe_lane(lane);
  return words.empty() ? name : name + " [" + words + "]";
}

// As pytest does it: Jenkins splits a class name at its last dot.
std::string class_name(std::string_view file) {
  if (file.ends_with(".py")) file.remove_suffix(3);
  return replace_all(file, "/", ".");
}

std::string element_for(Outcome outcome, bool run_has_failures) {
  switch (outcome) {
    case Outcome::passed: return "";
    case Outcome::skipped:
    case Outcome::xfailed: return "skipped";
    case Outcome::crashed:
    case Outcome::timeout:
    case Outcome::error: return "error";
    // A run that was cut short must not look green.
    case Outcome::not_run: return run_has_failures ? "skipped" : "error";
    default: return "failure";
  }
}

void add_output(pugi::xml_node node, const Result& result) {
  const auto output = test_output(result.log);
  if (!output.empty())
    node.append_child("system-out").text() = printable(abridge(output, longest_output)).c_str();
}

pugi::xml_node add_outcome(pugi::xml_node test_case, const std::string& element, const Result& result) {
  auto node = test_case.append_child(element.c_str());
  const std::string outcome(name_of(result.outcome));
  const auto summary = printable(headline(result));
  set(node, "type", outcome);
  set(node, "message", summary.empty() ? outcome : summary);
  return node;
}

// The failed attempts, except the one that the test's own `failure` or `error` element reports.
std::vector<Result> other_failures(const Result& result, bool has_own) {
  std::vector<Result> failures;
  for (const Attempt& attempt : result.attempts) {
    if (!fails_run(attempt.outcome)) continue;
    if (has_own && attempt.log == result.log) {
      has_own = false;
      continue;
    }
    Result& failure = failures.emplace_back();
    failure.lane = result.lane;
    failure.id = result.id;
    failure.adopt(attempt);
  }
  return failures;
}

// The attempts are listed in `system-err` if one did not fail, because Surefire has no element for that.
void list_attempts(pugi::xml_node test_case, const std::vector<Attempt>& attempts) {
  if (attempts.size() < 2 || std::ranges::all_of(attempts, fails_run, &Attempt::outcome)) return;
  std::string text;
  for (std::size_t i = 0; i < attempts.size(); ++i) {
    text += fmt::format("attempt {} ({}): {} in {:.3f}s\n", i + 1, name_of(attempts[i].purpose),
                        name_of(attempts[i].outcome), attempts[i].seconds);
  }
  test_case.append_child("system-err").text() = text.c_str();
}

// They go inside the test case, as in pytest's own JUnit files.
void add_properties(pugi::xml_node test_case, const Properties& properties) {
  if (properties.empty()) return;
  auto list = test_case.append_child("properties");
  for (const auto& [name, value] : properties) {
    auto property = list.append_child("property");
    set(property, "name", name);
    property.append_attribute("value") = printable(value).c_str();
  }
}

void add_case(pugi::xml_node suite, const Result& result, const std::string& element) {
  auto node = suite.append_child("testcase");
  const auto [file, name] = cut(result.id, "::");
  set(node, "classname", class_name(file));
  set(node, "name", with_lane(std::string(name.empty() ? file : name), result.lane));
  set(node, "time", fmt::format("{:.3f}", result.seconds));
  add_properties(node, result.properties);
  if (element == "skipped") {
    auto skipped = add_outcome(node, element, result);
    if (result.outcome == Outcome::not_run) skipped.text() = printable(explanation(result)).c_str();
    return;
  }
  const bool passes = element.empty();
  const auto failures = other_failures(result, !passes);
  // Surefire's schema has all the failures before the errors.
  for (const auto& [own, suffix] : {std::pair("failure", "Failure"), std::pair("error", "Error")}) {
    if (element == own) add_outcome(node, element, result).text() = printable(explanation(result)).c_str();
    for (const Result& failure : failures) {
      if (element_for(failure.outcome, true) != own) continue;
      auto attempt = add_outcome(node, (passes ? "flaky" : "rerun") + std::string(suffix), failure);
      attempt.append_child("stackTrace").text() = printable(explanation(failure)).c_str();
      add_output(attempt, failure);
    }
  }
  if (!passes) add_output(node, result);
  list_attempts(node, result.attempts);
}

// Equivalent XML in which a CI system finds no command when it is printed to a log.
std::string xml_safe_for_ci(std::string_view xml) {
  std::string safe;
  for (const auto line : split(xml, '\n')) {
    const auto text = replace_all(line, "##", "#&#35;");
    safe.append(contains(cut(text, "::").first, "<") ? text : replace_all(text, "::", "&#58;:")) += '\n';
  }
  return safe;
}

}  // namespace

void write_junit_of(const std::set<std::string>& suites, const Record& record, const std::string& path) {
  const bool is_whole_run = suites.empty();
  const auto is_wanted = [&](const Result& result) {
    return is_whole_run || suites.contains(result.lane.suite);
  };
  const bool has_failures = std::ranges::any_of(
      record.results(), [&](const Result& result) { return is_wanted(result) && result.has_failed(); });
  pugi::xml_document document;
  auto root = document.append_child("testsuites");
  set(root, "name", "testbay");
  Totals all;
  std::map<std::string, std::pair<pugi::xml_node, Totals>> elements;
  const auto add = [&](const Result& result) {
    auto& [node, totals] = elements[with_lane(result.lane.suite, result.lane)];
    if (!node) node = root.append_child("testsuite");
    const auto element = result.tolerated ? "" : element_for(result.outcome, has_failures);
    add_case(node, result, element);
    totals.add(element, result);
    all.add(element, result);
  };
  for (const Result& result : record.results()) {
    if (is_wanted(result)) add(result);
  }
  // An incomplete run gets an error even if all its tests passed, because its clean-up could still fail.
  if (is_whole_run && !record.complete() && all.elements["failure"] + all.elements["error"] == 0)
    add(error_result({"testbay", "", ""}, record.end().reason));
  for (auto& [name, suite] : elements) {
    auto& [node, totals] = suite;
    set(node, "name", name);
    set_totals(node, totals);
    node.append_attribute("skipped") = totals.elements["skipped"];
    set(node, "timestamp", record.start().time.substr(0, record.start().time.find('Z')));
  }
  set_totals(root, all);

  std::ostringstream text;
  document.save(text, "  ");
  write_file(path, path == "-" ? xml_safe_for_ci(text.view()) : text.str());
}

void write_junit(const Record& record, const std::string& path) { write_junit_of({}, record, path); }

}  // namespace testbay
