#include "frameworks/command.hpp"

#include <algorithm>
#include <set>

#include "config/placeholders.hpp"
#include "model/error.hpp"
#include "os/files.hpp"
#include "text/printable.hpp"
#include "text/strings.hpp"

namespace testbay {
namespace {

constexpr int skip_status = 77;  // as in Automake and Meson

class CommandRun : public Batch {
 public:
  explicit CommandRun(std::vector<std::string> argv) : argv_(std::move(argv)) {}

  Command command(Environment environment) const override { return {argv_, std::move(environment), ""}; }
  void receive() override {}
  void route_output(std::string_view bytes, const OutputSink& sink) override { sink(0, bytes); }
  std::vector<Progress> take_progress() override { return std::exchange(progress_, {}); }
  bool has_own_output(std::size_t /*test*/) const override { return true; }

  void finish(std::optional<ProcessEnd> end, const OutputSink& /*sink*/) override {
    if (!end || (end->how != ProcessEnd::How::exited && end->how != ProcessEnd::How::not_started)) return;
    Outcome outcome = end->how == ProcessEnd::How::exited ? Outcome::failed : Outcome::error;
    if (end->exited_with(0)) outcome = Outcome::passed;
    if (end->exited_with(skip_status)) outcome = Outcome::skipped;
    const auto message = outcome == Outcome::passed ? "" : "the command " + end->describe();
    progress_.emplace_back(progress::Verdict{0, outcome, now() - started_, message});
  }

 private:
  std::vector<std::string> argv_;
  std::vector<Progress> progress_ = {progress::Began{0}};
  double started_ = now();
};

class Commands : public BatchFramework {
 public:
  Commands(Suite suite, fs::path base, Environment environment)
      : suite_(std::move(suite)), base_(std::move(base)), environment_(std::move(environment)) {
    for (const auto& name : suite_.only) {
      if (std::ranges::count(suite_.tests, name) > 0) continue;
      throw UsageError("the suite " + suite_.name + " has no test named '" + name + "'" +
                       suggest(name, suite_.tests));
    }
    if (suite_.tests.empty() || contains(suite_.command.at(0), "{test}")) return;
    program_ = argv_for("").at(0);
    if (!is_executable(program_))
      throw SetupError("suite " + suite_.name + ": cannot find the program " + program_.string());
  }

  fs::path program() const override { return program_; }

  std::optional<Command> list_command(Environment /*environment*/, const fs::path& /*scratch*/) override {
    return std::nullopt;
  }

  std::vector<Test> read_listing(const fs::path& /*scratch*/) override {
    std::vector<Test> tests;
    std::set<std::string_view> seen;
    for (const auto& name : suite_.only.empty() ? suite_.tests : suite_.only) {
      if (!seen.insert(name).second) continue;
      Test& test = tests.emplace_back();
      test.id = suite_.name + "::" + printable_name(name);
      test.file = test.name = name;
    }
    return tests;
  }

  bool runs_one_at_a_time() const override { return true; }
  std::size_t capacity(const std::vector<const Test*>& /*tests*/) const override { return 1; }

  std::unique_ptr<Batch> new_batch(const std::vector<const Test*>& tests,
                                   BatchPlace /*place*/) const override {
    return std::make_unique<CommandRun>(argv_for(tests.at(0)->name));
  }

 private:
  std::vector<std::string> argv_for(const std::string& test) const {
    std::vector<std::string> argv;
    argv.reserve(suite_.command.size() + suite_.args.size());
    for (const auto& word : suite_.command)
      argv.push_back(expand_placeholders(word, [&](auto) { return test; }));
    argv.insert(argv.end(), suite_.args.begin(), suite_.args.end());
    argv[0] = program_.empty() ? locate_program(argv[0], base_, environment_) : program_;
    return argv;
  }

  Suite suite_;
  fs::path base_;
  Environment environment_;
  fs::path program_;  // empty if it depends on the test
};

}  // namespace

std::unique_ptr<BatchFramework> make_commands(const Suite& suite, const fs::path& base,
                                              const Environment& environment) {
  return std::make_unique<Commands>(suite, base, environment);
}

}  // namespace testbay
