#include "frameworks/gtest.hpp"

#include <algorithm>
#include <array>
#include <pugixml.hpp>
#include <set>

#include "frameworks/gtest_batch.hpp"
#include "model/error.hpp"
#include "os/files.hpp"
#include "text/printable.hpp"
#include "text/strings.hpp"

namespace testbay {
namespace {

// Each of these would hide tests from the runner, or run them more than once.
constexpr auto reserved_flags = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"--gtest_output", "use --junit or --json"},
    {"--gtest_list_tests", "use `testbay list`"},
    {"--gtest_fail_fast", "use --max-fail 1"},
    {"--gtest_repeat", "each test is run and reported once"},
    {"--gtest_stream_result_to", "testbay reads the results this way"},
});

// A filter has no way to quote its own syntax, so those characters become wildcards.
std::string pattern_for(std::string name) {
  std::ranges::replace_if(name, [](char c) { return c == ':' || c == '-' || c == '*'; }, '?');
  return name;
}

bool is_disabled(std::string_view suite, std::string_view name) {
  const auto marked = [](std::string_view text) {
    return text.starts_with("DISABLED_") || contains(text, "/DISABLED_");
  };
  return marked(suite) || marked(name);
}

class GoogleTest : public BatchFramework {
 public:
  GoogleTest(const Suite& suite, const fs::path& base)
      : binary_((base / suite.paths.at(0)).lexically_normal()),
        prefix_(printable_name(suite.paths.at(0)) + "::"),
        only_(suite.only.begin(), suite.only.end()),
        args_(suite.args) {
    for (const auto& arg : args_) {
      for (const auto& [flag, advice] : reserved_flags) {
        if (cut(arg, "=").first != flag) continue;
        throw UsageError(std::string(flag) + " cannot be passed to the tests: " + std::string(advice));
      }
    }
  }

  fs::path program() const override { return binary_; }

  // The printed list cannot be told from a banner, so the list is read from the XML report.
  std::optional<Command> list_command(Environment environment, const fs::path& scratch) override {
    const auto variable = lookup(environment, "GTEST_ALSO_RUN_DISABLED_TESTS").value_or("0");
    runs_disabled_ = variable != "0" || std::ranges::any_of(args_, [](const std::string& arg) {
                       return arg == "--gtest_also_run_disabled_tests" ||
                              arg == "--gtest_also_run_disabled_tests=1" ||
                              arg == "--gtest_also_run_disabled_tests=true";
                     });
    auto argv = argv_with({"--gtest_list_tests", "--gtest_output=xml:" + (scratch / "list.xml").string()});
    return Command{std::move(argv), without_gtest_overrides(std::move(environment)), ""};
  }

  std::vector<Test> read_listing(const fs::path& scratch) override {
    pugi::xml_document document;
    if (!document.load_file((scratch / "list.xml").c_str())) {
      throw SetupError("it wrote no list of tests; it must pass its arguments to GoogleTest 1.8.1 or later");
    }
    std::vector<Test> tests;
    std::set<std::string> seen;
    for (const auto suite : document.child("testsuites").children("testsuite")) {
      const std::string suite_name = suite.attribute("name").value();
      for (const auto entry : suite.children("testcase")) {
        const std::string name = suite_name + "." + entry.attribute("name").value();
        if (!seen.insert(name).second) continue;
        names_.push_back(name);
        if (!only_.empty() && !only_.contains(name)) continue;
        Test& test = tests.emplace_back();
        test.id = prefix_ + printable_name(name);
        test.name = name;
        test.file = suite_name;
        if (runs_disabled_ || !is_disabled(suite_name, entry.attribute("name").value())) continue;
        test.outcome = Outcome::skipped;
        test.message = "disabled";
      }
    }
    for (const auto& name : only_) {
      if (!seen.contains(name))
        throw UsageError("it has no test named '" + name + "'" + suggest(name, names_));
    }
    return tests;
  }

  std::size_t capacity(const std::vector<const Test*>& tests) const override {
    constexpr std::size_t longest_filter = 100'000;  // Linux allows 128 KiB in one argument
    std::size_t count = 1;
    for (std::size_t length = tests.at(0)->name.size(); count < tests.size(); ++count) {
      length += tests[count]->name.size() + 1;
      if (length > longest_filter) break;
    }
    return count;
  }

  std::unique_ptr<Batch> new_batch(const std::vector<const Test*>& tests, BatchPlace place) const override {
    return new_gtest_batch(argv_with({"--gtest_filter=" + filter_for(tests)}), tests, std::move(place));
  }

  bool is_outside_tests(const Finding& finding) const override {
    bool outside = false;
    for (const Frame& frame : finding.host_stack) {
      const auto named = [&](std::string_view part) { return contains(frame.function, part); };
      if (named("::TestBody") || named("testing::Test::Run") || named("testing::TestInfo::Run")) return false;
      outside = outside || named("testing::UnitTest::Run") || named("UnitTestImpl::RunAllTests") ||
                named("__run_exit_handlers") || named("_GLOBAL__sub_I") || named("__static_initialization") ||
                (frame.function == "main" && !in_other_program(frame));
    }
    return outside;  // a stack that is stripped or another thread's shows neither
  }

 private:
  // A program that a test has started has a `main` too.
  bool in_other_program(const Frame& frame) const {
    return frame.line == 0 && fs::path(frame.file).filename() != binary_.filename();
  }

  std::vector<std::string> argv_with(const std::vector<std::string>& ours) const {
    std::vector<std::string> argv = {binary_};
    argv.insert(argv.end(), args_.begin(), args_.end());
    argv.insert(argv.end(), ours.begin(), ours.end());  // last, so that they win
    return argv;
  }

  std::string filter_for(const std::vector<const Test*>& tests) const {
    std::vector<std::string> wanted;
    std::set<std::string> caught;  // by a wildcard
    for (const Test* test : tests) {
      const auto& pattern = wanted.emplace_back(pattern_for(test->name));
      if (!contains(pattern, "?")) continue;
      for (const auto& name : names_) {
        if (name.size() == pattern.size() && name != test->name && glob_match(pattern, name))
          caught.insert(name);
      }
    }
    std::vector<std::string> unwanted;
    for (const auto& name : caught) {
      auto pattern = pattern_for(name);
      const auto excluded = [&](const Test* test) { return glob_match(pattern, test->name); };
      if (std::ranges::none_of(tests, excluded)) unwanted.push_back(std::move(pattern));
    }
    return join(wanted, ":") + (unwanted.empty() ? "" : "-" + join(unwanted, ":"));
  }

  fs::path binary_;
  std::string prefix_;
  std::set<std::string> only_;
  std::vector<std::string> args_;
  std::vector<std::string> names_;
  bool runs_disabled_ = false;
};

}  // namespace

bool is_gtest_binary(const fs::path& path) {
  // GoogleTest's help text, or the symbols that a program takes from a shared GoogleTest.
  // Put together here, so that this program does not contain them.
  const auto help = join({"List the names of all tests", "instead of running them"}, " ");
  const auto registers = join({"testing8internal", "MakeAndRegisterTestInfo"}, "23");
  const auto initialises = join({"testing", "InitGoogleTest"}, "14");
  return is_executable(path) && file_starts_with(path, "\177ELF") &&
         file_contains(path, {help, registers, initialises});
}

std::unique_ptr<BatchFramework> make_gtest(const Suite& suite, const fs::path& base,
                                           const Environment& /*environment*/) {
  return std::make_unique<GoogleTest>(suite, base);
}

}  // namespace testbay
