#include "frameworks/gtest_entry.hpp"

#include "frameworks/gtest_output.hpp"
#include "text/printable.hpp"
#include "text/strings.hpp"

namespace testbay {
namespace {

constexpr std::size_t longest_entry_output = 32'000;

// From the first line such as "a.cpp:3: Failure", with the place put before the words that follow it.
std::string printed_remarks(std::string_view output, std::string_view kind) {
  const auto marker = ": " + std::string(kind) + "\n";
  const auto first = output.find(marker);
  if (first == std::string_view::npos) return "";
  return printable(replace_all(trim(output.substr(output.rfind('\n', first) + 1)), marker, ": "));
}

class GtestEntry : public Batch {
 public:
  GtestEntry(const Test& test, std::unique_ptr<Batch> run) : tests_{&test}, run_(std::move(run)) {}

  Command command(Environment environment) const override { return run_->command(std::move(environment)); }
  void receive() override { run_->receive(); }
  bool has_own_output(std::size_t /*test*/) const override { return true; }
  std::optional<double> take_new_timeout() override { return run_->take_new_timeout(); }

  void route_output(std::string_view bytes, const OutputSink& sink) override {
    run_->route_output(bytes, sink);
    markers_.route(bytes, [&](std::optional<std::size_t> /*test*/, std::string_view text) { keep(text); });
  }

  std::vector<Progress> take_progress() override {
    auto steps = run_->take_progress();
    for (Progress& step : steps) {
      if (auto* verdict = std::get_if<progress::Verdict>(&step)) amend(*verdict);
    }
    return steps;
  }

  void finish(std::optional<ProcessEnd> end, const OutputSink& sink) override {
    markers_.flush([&](std::optional<std::size_t> /*test*/, std::string_view text) { keep(text); });
    end_ = end.value_or(end_);
    run_->finish(end, sink);
  }

 private:
  void keep(std::string_view text) {
    has_totals_ = has_totals_ || (text.starts_with("[==========] ") && contains(text, " ran."));
    if (has_totals_ || text.starts_with("[----------] ")) return;
    output_ += text;
    if (output_.size() > 2 * longest_entry_output) output_ = abridge(output_, longest_entry_output);
  }

  void amend(progress::Verdict& verdict) const {
    if (verdict.outcome == Outcome::error) return;
    const auto ending = "the program " + end_.describe();
    if (markers_.is_unfinished(0) && (verdict.outcome != Outcome::skipped || !end_.exited_with(0))) {
      verdict.outcome = Outcome::crashed;
      verdict.message = "exited early: " + ending + " during the test";
    } else if (markers_.printed_failure(0) || !end_.exited_with(0)) {
      // CTest would call it skipped if its suite's set-up has failed, since GoogleTest then prints a skip.
      verdict.outcome = Outcome::failed;
      verdict.message = printed_remarks(output_, "Failure");
      if (verdict.message.empty() || !end_.exited_with(1))
        verdict.message += (verdict.message.empty() ? "" : "\n") + ending;
    } else if (const auto reason = cut(output_, ": Skipped\n").second;
               verdict.outcome == Outcome::skipped && !trim(first_line(reason)).empty()) {
      verdict.message = printable(first_line(reason));
    } else if (verdict.outcome == Outcome::passed && contains(output_, "Running 0 tests from 0 test")) {
      verdict.outcome = Outcome::error;
      verdict.message = "never started: the program has no test " + tests_[0]->name + "; build it again";
    }
  }

  std::vector<const Test*> tests_;
  std::unique_ptr<Batch> run_;
  GtestOutput markers_{tests_};
  std::string output_;  // up to the totals, and less GoogleTest's headings
  bool has_totals_ = false;
  ProcessEnd end_;
};

}  // namespace

std::unique_ptr<Batch> new_gtest_entry(const Test& test, Invocation invocation, const PassRules& rules) {
  return std::make_unique<GtestEntry>(test, new_command_run(std::move(invocation), rules));
}

}  // namespace testbay
