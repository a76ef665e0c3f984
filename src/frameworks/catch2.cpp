#include "frameworks/catch2.hpp"

#include <algorithm>
#include <cctype>
#include <pugixml.hpp>
#include <set>

#include "frameworks/catch2_batch.hpp"
#include "frameworks/common.hpp"
#include "model/error.hpp"
#include "os/files.hpp"
#include "text/printable.hpp"
#include "text/strings.hpp"

namespace testbay {
namespace {

struct Listed {
  std::string name;
  std::string tags;  // "[a][b]"
  std::string file;
};

// Each marker is put together here, so that this program does not contain it.
bool is_version_2(const fs::path& binary) {
  return file_contains(binary, {join({"--list-test", "names-only"}, "-")});
}

// A name as a test spec. Matching ignores case, and a * at either end is a wildcard whatever comes before
// it, so a spec can select more than its test. The batch ignores the others.
std::string spec_for(std::string_view name) {
  // An escape at the very start would leave the parser outside a name, where it drops spaces.
  const bool starts_plainly = !name.empty() && std::isalnum(static_cast<unsigned char>(name[0])) != 0 &&
                              !name.starts_with("exclude:");
  std::string spec = starts_plainly ? "" : "*";
  for (const char c : name.substr(name.starts_with('*') ? 1 : 0)) {
    if (contains("\\,[]", {&c, 1})) spec += '\\';
    spec += c;
  }
  return spec;
}

// Specs select from the listing. In a batch they would be combined with the batch's own.
Names without_specs(const Names& args) {
  const auto switches = split_list(
      "-s,--success,-b,--break,-i,--invisibles,-#,--filenames-as-tags,--skip-benchmarks,--"
      "benchmark-no-analysis,--allow-running-no-tests");
  const auto selectors = split_list("-f,--input-file,--shard-count,--shard-index");
  Names kept;
  for (std::size_t i = 0; i < args.size(); ++i) {
    if (!args[i].starts_with('-')) continue;
    const bool takes_next = !contains(args[i], "=") && std::ranges::count(switches, args[i]) == 0 &&
                            i + 1 < args.size() && !args[i + 1].starts_with('-');
    if (std::ranges::count(selectors, cut(args[i], "=").first) == 0) {
      kept.push_back(args[i]);
      if (takes_next) kept.push_back(args[i + 1]);
    }
    i += takes_next ? 1 : 0;
  }
  return kept;
}

std::vector<Listed> parse_version_3(const fs::path& file) {
  auto text = read_listing_file(file);
  pugi::xml_document document;
  if (!document.load_buffer_inplace(text.data(), text.size()))
    throw SetupError("it wrote no list of tests; it must pass its arguments to Catch2");
  std::vector<Listed> tests;
  for (const auto test : document.child("MatchingTests").children("TestCase"))
    tests.push_back(
        {test.child_value("Name"), test.child_value("Tags"), test.child("SourceInfo").child_value("File")});
  return tests;
}

// Version 2 prints two lists. The first has tags, wrapped lines and a count; the second has whole names.
std::vector<Listed> parse_version_2(const std::string& output) {
  const auto lines = split(output, '\n');
  auto line = std::ranges::find_if(lines, [](std::string_view text) {
    return text.ends_with("All available test cases:") || text.ends_with("Matching test cases:");
  });
  std::vector<Listed> tests;
  for (line += line == lines.end() ? 0 : 1; line != lines.end() && line->starts_with("  "); ++line) {
    if (!line->starts_with("    ")) tests.emplace_back();
    if (line->starts_with("      ") && !tests.empty()) tests.back().tags += trim(*line);
  }
  if (lines.end() - line < std::ssize(tests) + 2 || leading_count(*line) != tests.size())
    throw SetupError("it printed no list of tests; it must pass its arguments to Catch2\n" +
                     abridge(printable(output), 2000));
  line += 2;
  for (Listed& test : tests) {
    const std::string_view name = *line++;
    test.name = name.starts_with("\"#") && name.ends_with('"') ? name.substr(1, name.size() - 2) : name;
  }
  return tests;
}

class Catch2 : public BatchFramework {
 public:
  Catch2(const Suite& suite, const fs::path& base)
      : suite_(suite),
        binary_((base / suite.paths.at(0)).lexically_normal()),
        is_old_(is_version_2(binary_)) {
    constexpr std::string_view ours = "testbay reads the results this way; use --junit or --json";
    constexpr std::string_view stop = "use --max-fail";
    refuse_flags(suite.args, {{"-r", ours},
                              {"--reporter", ours},
                              {"-o", ours},
                              {"--out", ours},
                              {"-a", stop},
                              {"--abort", stop},
                              {"-x", stop},
                              {"--abortx", stop},
                              {"-e", "it drops tests that it has listed"},
                              {"--nothrow", "it drops tests that it has listed"},
                              {"-l", "use `testbay list`"},
                              {"--list-tests", "use `testbay list`"},
                              {"-v", "it changes the listing"},
                              {"--verbosity", "it changes the listing"}});
  }

  fs::path program() const override { return binary_; }

  std::optional<Command> list_command(Environment environment, const fs::path& scratch) override {
    Names argv = argv_with(suite_.args);
    // A hidden test is listed only if it is named.
    if (!suite_.only.empty() && without_specs(suite_.args) == suite_.args) {
      Names specs = {"~[.]"};
      for (const auto& name : suite_.only) specs.push_back(spec_for(name));
      argv.insert(argv.begin() + 1, join(specs, ","));
    }
    argv.emplace_back("--list-tests");
    if (is_old_) argv.insert(argv.end(), {join({"--list-test", "names-only"}, "-"), "--use-colour", "no"});
    if (!is_old_) argv.insert(argv.end(), {"--reporter", "xml", "--out", scratch / "list"});
    return Command{argv, without_catch2_overrides(std::move(environment)), "",
                   is_old_ ? scratch / "list" : ""};
  }

  // Version 2 exits with the number of tests that it has listed.
  bool lists_with_any_status() const override { return is_old_; }

  std::vector<Test> read_listing(const fs::path& scratch) override {
    const auto listed =
        is_old_ ? parse_version_2(read_listing_file(scratch / "list")) : parse_version_3(scratch / "list");
    const std::set<std::string> only(suite_.only.begin(), suite_.only.end());
    std::set<std::string> seen;
    std::vector<Test> tests;
    for (const auto& [written, tags, file] : listed) {
      const std::string name(trim(written));
      if (name.empty() || !seen.insert(name).second || (!only.empty() && !only.contains(name))) continue;
      Test& test = tests.emplace_back();
      test.id = printable_name(suite_.paths[0] + "::" + name);
      test.name = name;
      test.file = file;
      for (const auto tag : split(tags, ']')) {
        if (contains(tag, "[")) test.tags.emplace_back(cut(tag, "[").second);
      }
    }
    check_names(suite_.only, {seen.begin(), seen.end()});
    return tests;
  }

  std::size_t capacity(const std::vector<const Test*>& tests) const override {
    return count_within_one_argument(tests, [](const Test& test) { return spec_for(test.name).size(); });
  }

  std::unique_ptr<Batch> new_batch(const std::vector<const Test*>& tests, BatchPlace place) const override {
    return new_catch2_batch(by_hand(tests, false).argv, tests, place);
  }

  Invocation by_hand(const std::vector<const Test*>& tests, bool /*under_tool*/) const override {
    Names specs;
    specs.reserve(tests.size());
    for (const Test* test : tests) specs.push_back(spec_for(test->name));
    Names argv = argv_with(without_specs(suite_.args));
    argv.insert(argv.begin() + 1, join(specs, ","));
    return {std::move(argv), "", {}};
  }

  bool is_outside_tests(const Finding& finding) const override {
    return stack_is_outside(finding, binary_,
                            {"Catch::RunContext::runCurrentTest", "Catch::RunContext::runTest", "::invoke"},
                            {"Catch::Session::run"});
  }

 private:
  // Later versions shuffle the tests unless they are told not to.
  Names argv_with(const Names& args) const {
    Names argv = {binary_};
    argv.insert(argv.end(), args.begin(), args.end());
    const auto sets_order = [](const std::string& arg) { return cut(arg, "=").first == "--order"; };
    if (std::ranges::none_of(args, sets_order)) argv.insert(argv.end(), {"--order", "decl"});
    return argv;
  }

  Suite suite_;
  fs::path binary_;
  bool is_old_;
};

}  // namespace

bool is_catch2_binary(const fs::path& path) {
  // Its help text, or the symbol that a program takes from a shared Catch2.
  const auto help = join({"list all/matching", "test cases"}, " ");
  const auto registers = join({"_ZN5Catch", "AutoRegC"}, "7");
  return is_executable(path) && file_starts_with(path, "\177ELF") && file_contains(path, {help, registers});
}

std::unique_ptr<BatchFramework> make_catch2(const Suite& suite, const fs::path& base,
                                            const Environment& /*environment*/) {
  return std::make_unique<Catch2>(suite, base);
}

}  // namespace testbay
