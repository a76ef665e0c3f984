// Python tests as batches. That is how ranks run them, since a rank cannot ask the runner for its next test.
#pragma once

#include "frameworks/framework.hpp"
#include "frameworks/python_worker.hpp"

namespace testbay {

class PythonBatches : public BatchFramework {
 public:
  PythonBatches(const Suite& suite, PythonSettings settings)
      : suite_(suite), settings_(std::move(settings)) {}

  std::filesystem::path program() const override { return settings_.python; }
  std::optional<Command> list_command(Environment environment, const std::filesystem::path& scratch) override;
  std::vector<Test> read_listing(const std::filesystem::path& scratch) override;
  std::size_t capacity(const std::vector<const Test*>& tests) const override { return tests.size(); }
  std::unique_ptr<Batch> new_batch(const std::vector<const Test*>& tests, BatchPlace place) const override;

  Invocation repro_command(const std::vector<const Test*>& tests, bool /*under_tool*/) const override {
    return python_repro_command(suite_, settings_.python, settings_.base, tests);
  }

  // What the listing has said besides its tests.
  const said::Ready& ready() const { return ready_; }

 private:
  const Suite& suite_;
  PythonSettings settings_;
  said::Ready ready_;
};

}  // namespace testbay
