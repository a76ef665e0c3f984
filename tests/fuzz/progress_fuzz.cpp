// What GoogleTest, Catch2 and the Python worker report while a batch runs, and the output beside it.
#include <array>

#include "frameworks/catch2_batch.hpp"
#include "frameworks/gtest_batch.hpp"
#include "frameworks/python_batch.hpp"
#include "launchers/rank_files.hpp"
#include "os/files.hpp"
#include "target.hpp"

namespace testbay::fuzz {
namespace {

constexpr std::size_t batch_size = 3;

// As a rank, a batch takes its progress from a file and opens no socket.
std::unique_ptr<Batch> batch_that_hears(unsigned framework, std::string_view channel) {
  static EventLoop loop;
  static const Suite suite;
  static const auto tests = [] {
    std::array<Test, batch_size> made;
    for (std::size_t i = 0; i < batch_size; ++i) {
      made.at(i).name = "S." + std::to_string(i);
      made.at(i).file = "S";
    }
    return made;
  }();
  std::vector<const Test*> pointers;
  pointers.reserve(batch_size);
  for (const Test& test : tests) pointers.push_back(&test);
  const BatchPlace place{loop, [] {}, scratch(), true};
  if (framework == 0) {
    auto batch = new_catch2_batch({}, {{"S.0"}, {"S.1"}, {"S.2"}}, place);
    write_file(scratch() / "report", channel.substr(0, 60'000));  // a pipe, which holds little more
    return batch;
  }
  write_file(scratch() / rank_file::progress, channel);
  if (framework == 1) return new_gtest_batch({}, pointers, place);
  return PythonBatches(suite, {}).new_batch(pointers, place);
}

void check_progress(std::string_view input) {
  const auto framework = take_choice(input, 3);
  const auto batch = batch_that_hears(framework, take_until(input, '\0'));
  std::size_t routed = 0;
  const OutputSink sink = [&](std::optional<std::size_t> test, std::string_view bytes) {
    require(test.value_or(0) < batch_size, "output goes to a test of the batch");
    routed += bytes.size();
  };
  batch->receive();
  batch->route_output(input.substr(0, input.size() / 2), sink);
  auto all = batch->take_progress();
  batch->route_output(input.substr(input.size() / 2), sink);
  batch->finish(ProcessEnd::from_wait_status(0), sink);
  for (auto& more : batch->take_progress()) all.push_back(std::move(more));
  const bool has_markers = framework == 1 && input.find('[') != std::string_view::npos;
  require(has_markers ? routed <= input.size() : routed == input.size(), "output is passed on once");

  std::array<bool, batch_size> begun{};
  std::array<bool, batch_size> judged{};
  for (const Progress& step : all) {
    if (const auto* began = std::get_if<progress::Began>(&step))
      require(!std::exchange(begun.at(began->test), true), "a test begins once");
    if (const auto* verdict = std::get_if<progress::Verdict>(&step)) {
      require(!std::exchange(judged.at(verdict->test), true), "a test has one verdict");
      require(verdict->outcome != Outcome::passed || begun.at(verdict->test), "a test that passes has begun");
    }
  }
}

const Target progress_target("progress", check_progress);

}  // namespace
}  // namespace testbay::fuzz
