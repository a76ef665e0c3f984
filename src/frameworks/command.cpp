#include "frameworks/command.hpp"

#include <algorithm>
#include <set>

#include "config/variables.hpp"
#include "frameworks/command_run.hpp"
#include "frameworks/common.hpp"
#include "model/error.hpp"
#include "os/files.hpp"
#include "text/printable.hpp"
#include "text/strings.hpp"

namespace testbay {
namespace {

constexpr int skip_status = 77;  // as in Automake and Meson

class Commands : public BatchFramework {
 public:
  Commands(Suite suite, fs::path base, Environment environment)
      : suite_(std::move(suite)), base_(std::move(base)), environment_(std::move(environment)) {
    rules_.skip_status = skip_status;
    if (!suite_.list.empty()) suite_.list[0] = existing(locate_program(suite_.list[0], base_, environment_));
    if (suite_.list.empty()) check_names(suite_.only, suite_.tests);
    if (!contains(suite_.command.at(0), "{test}")) program_ = existing(argv_for("").at(0));
  }

  fs::path program() const override { return program_; }

  // Only standard output is read, so that a warning cannot pass for a test.
  std::optional<Command> list_command(Environment environment, const fs::path& scratch) override {
    if (suite_.list.empty()) return std::nullopt;
    return Command{suite_.list, std::move(environment), "", scratch / "list"};
  }

  std::vector<Test> read_listing(const fs::path& scratch) override {
    if (!suite_.list.empty()) {
      suite_.tests = names_in(read_listing_file(scratch / "list"));
      check_names(suite_.only, suite_.tests);
    }
    std::vector<Test> tests;
    std::set<std::string_view> seen;
    for (const auto& name : suite_.only.empty() ? suite_.tests : suite_.only) {
      if (!seen.insert(name).second) continue;
      Test& test = tests.emplace_back();
      test.id = suite_.name + "::" + printable_name(name);
      test.name = name;
      test.file = std::to_string(tests.size());
      test.own_process = OwnProcess::always;
      if (fits_in_arguments(name)) continue;
      test.outcome = Outcome::error;
      test.message = "never started: its name has " + std::to_string(name.size()) +
                     " bytes, and Linux allows an argument 128 KiB; have the command read it from a file";
    }
    return tests;
  }

  std::size_t capacity(const std::vector<const Test*>& /*tests*/) const override { return 1; }

  std::unique_ptr<Batch> new_batch(const std::vector<const Test*>& tests,
                                   BatchPlace /*place*/) const override {
    return new_command_run({argv_for(tests.at(0)->name), "", {}}, rules_);
  }

  Invocation repro_command(const std::vector<const Test*>& tests, bool /*under_tool*/) const override {
    return {argv_for(tests.at(0)->name), "", {}};
  }

 private:
  fs::path existing(const fs::path& program) const {
    if (is_executable(program)) return program;
    throw SetupError("suite " + suite_.name + ": cannot find the program " + program.string());
  }

  std::vector<std::string> names_in(std::string_view output) const {
    if (output.starts_with("\xFF\xFE") || output.starts_with("\xFE\xFF"))
      throw SetupError("it printed UTF-16; save the list as UTF-8");
    if (!contains(output, suite_.list_after)) {
      throw SetupError("it never printed '" + suite_.list_after + "'\n" + abridge(printable(output), 2000));
    }
    if (!suite_.list_after.empty()) output = cut(cut(output, suite_.list_after).second, "\n").second;
    if (contains(output, std::string_view("\0", 1)))
      throw SetupError("it printed a NUL, which no argument can hold");
    std::vector<std::string> names;
    for (auto line : split(output, '\n')) {
      consume(line, "\xEF\xBB\xBF");  // a byte order mark, of each file that the command has printed
      if (!trim(line).empty()) names.emplace_back(trim(line));
    }
    return names;
  }

  bool fits_in_arguments(const std::string& test) const {
    return std::ranges::all_of(suite_.command, [&](const std::string& word) {
      std::size_t length = 0;
      const auto rest = replace_placeholders(word, [&](auto) {
        length += test.size();
        return std::string();
      });
      return length + rest.size() <= longest_argument;
    });
  }

  std::vector<std::string> argv_for(const std::string& test) const {
    std::vector<std::string> argv;
    argv.reserve(suite_.command.size() + suite_.args.size());
    for (const auto& word : suite_.command)
      argv.push_back(replace_placeholders(word, [&](auto) { return test; }));
    argv[0] = program_.empty() ? locate_program(argv[0], base_, environment_) : program_;
    return std::move(argv) + suite_.args;
  }

  Suite suite_;
  fs::path base_;
  Environment environment_;
  PassRules rules_;
  fs::path program_;  // empty if it depends on the test
};

}  // namespace

std::unique_ptr<BatchFramework> make_commands(const Suite& suite, const fs::path& base,
                                              const Environment& environment) {
  return std::make_unique<Commands>(suite, base, environment);
}

}  // namespace testbay
