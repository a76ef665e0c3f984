// Whether the tests' interpreters, and their pytest, are new enough.
#include <algorithm>

#include "doctor/python_facts.hpp"
#include "doctor/steps.hpp"
#include "os/files.hpp"
#include "text/strings.hpp"

namespace testbay {
namespace {

constexpr const char* name_an_interpreter =
    "install Python 3.9 or later, and name it with --python or as `python` in the config";

struct PythonUse {
  Interpreter python;
  bool is_needed = false;  // someone has named it, or a suite's framework runs in it
  bool needs_pytest = false;
  bool may_be_made = false;  // by a set-up command, which the doctor does not run
};

// A suite need not name its framework.
bool runs_in_python(const std::string& framework) {
  return !framework.empty() && is_python_framework(framework);
}

// One for each interpreter and search path.
std::vector<PythonUse> python_uses(const DoctorContext& context) {
  const Config& config = context.plan.config;
  std::vector<PythonUse> uses;
  const auto add = [&](const Scope& scope, const std::string& framework, const Hooks& hooks) {
    const Interpreter python{scope.python, context.environment_of(scope), context.time_limit()};
    auto use = std::ranges::find_if(uses, [&](const PythonUse& other) {
      return other.python.program == python.program &&
             lookup(other.python.environment, "PYTHONPATH") == lookup(python.environment, "PYTHONPATH");
    });
    if (use == uses.end()) use = uses.insert(use, {python});
    use->is_needed |=
        !context.plan.options.python.empty() || !scope.python_name.empty() || runs_in_python(framework);
    use->needs_pytest |= framework == "pytest";
    use->may_be_made |= !hooks.setup.empty() || !config.hooks.setup.empty();
  };
  add(config.scope, "", config.hooks);
  for (const SuiteConfig& suite : config.suites) {
    const auto& framework = suite.suite.framework;
    if (runs_in_python(framework) || suite.scope.python != config.scope.python)
      add(suite.scope, framework, suite.hooks);
  }
  return uses;
}

bool is_at_least(const std::string& version, std::uint64_t major, std::uint64_t minor) {
  return std::pair(leading_count(version), leading_count(cut(version, ".").second)) >=
         std::pair(major, minor);
}

Check check_interpreter(const PythonUse& use) {
  const auto& program = use.python.program;
  if (!program.starts_with('/') || !is_executable(program)) {
    const auto absent = "cannot find " + program;
    if (!use.is_needed) return {Health::note, "python", absent + "; only Python tests need it"};
    if (use.may_be_made) return {Health::note, "python", absent + ", which a set-up command may make"};
    return {Health::problem, "python", absent, name_an_interpreter};
  }
  const auto facts = use.python.ask("python");
  const auto version = facts["version"];
  if (!facts.reply.succeeded() || version.empty()) {
    return {Health::problem, "python", program + " does not work as Python: it " + facts.reply.failure(),
            name_an_interpreter};
  }
  if (is_at_least(version, 3, 9)) return {Health::ok, "python", version + " (" + program + ")"};
  return {Health::problem, "python", version + " (" + program + ") is too old", name_an_interpreter};
}

Check check_pytest(const PythonUse& use) {
  const auto facts = use.python.ask("pytest");
  const auto version = facts["version"];
  const auto install = "run `" + use.python.program + " -m pip install --upgrade 'pytest>=7'`";
  if (!facts.reply.succeeded())
    return {Health::problem, "pytest", "importing it " + facts.reply.failure(), install};
  if (version.empty() && use.needs_pytest && !use.may_be_made)
    return {Health::problem, "pytest", "a suite needs it, but it is not installed", install};
  if (version.empty()) return {Health::note, "pytest", "is not installed", install};
  if (is_at_least(version, 7, 0)) return {Health::ok, "pytest", version};
  return {Health::problem, "pytest", version + " is too old", install};
}

}  // namespace

void check_pythons(DoctorContext& context) {
  for (const PythonUse& use : python_uses(context)) {
    const Check interpreter = check_interpreter(use);
    context.report(interpreter);
    if (interpreter.health != Health::ok) continue;
    context.report(check_pytest(use));
    check_torch(context, use.python);
  }
}

}  // namespace testbay
