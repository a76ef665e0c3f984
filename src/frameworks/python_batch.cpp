#include "frameworks/python_batch.hpp"

#include <deque>
#include <limits>

#include "frameworks/common.hpp"
#include "launchers/rank_files.hpp"
#include "model/error.hpp"
#include "os/tail.hpp"
#include "text/strings.hpp"

namespace testbay {
namespace {

// Each message says how long the output was when it was sent, which deals the output out exactly.
class PythonBatch : public Batch {
 public:
  PythonBatch(const Suite& suite, PythonSettings settings, std::filesystem::path scratch)
      : suite_(suite),
        settings_(std::move(settings)),
        scratch_(std::move(scratch)),
        file_(settings_.progress) {}

  Command command(Environment environment) const override {
    return python_command(suite_, settings_, std::move(environment), scratch_);
  }

  void receive() override {
    file_.read([&](std::string_view bytes) {
      lines_.feed(bytes, [&](std::string_view line) { messages_.push_back(read_worker_message(line)); });
    });
  }

  void route_output(std::string_view bytes, const OutputSink& sink) override {
    for (receive(); !bytes.empty();) {
      take_due_messages();
      const auto piece =
          bytes.substr(0, messages_.empty() ? bytes.size() : messages_.front().offset - routed_);
      sink(running_, piece);
      routed_ += piece.size();
      bytes.remove_prefix(piece.size());
    }
  }

  std::vector<Progress> take_progress() override {
    take_due_messages();
    return std::exchange(progress_, {});
  }

  bool has_own_output(std::size_t /*test*/) const override { return true; }

  void finish(std::optional<ProcessEnd> end, const OutputSink& /*sink*/) override {
    routed_ = std::numeric_limits<std::uint64_t>::max();
    receive();
    take_due_messages();
    if (end && !running_ && begun_ > 0 && !context_lost_ && !end->exited_with(0))
      progress_.emplace_back(progress::Problem{"the worker " + end->describe() + " outside its tests"});
  }

 private:
  void take_due_messages() {
    for (; !messages_.empty() && messages_.front().offset <= routed_; messages_.pop_front())
      take(messages_.front());
  }

  void take(WorkerMessage& message) {
    const double at = message.at;
    const bool has_begun = std::holds_alternative<said::Began>(message.what);
    if (std::holds_alternative<said::Damaged>(message.what) ||
        (has_begun && begun_ == settings_.batch.size())) {
      progress_.emplace_back(progress::Problem{said::Damaged::message});
    } else if (has_begun) {
      running_ = begun_++;
      since_ = at;
      progress_.emplace_back(progress::Began{*running_});
    }
    if (auto* failing = std::get_if<said::Failing>(&message.what); failing != nullptr && running_)
      progress_.emplace_back(progress::Failing{*running_, std::move(failing->message), at});
    if (auto* problem = std::get_if<said::Problem>(&message.what); problem != nullptr && !context_lost_)
      progress_.emplace_back(progress::Problem{std::move(problem->message)});
    if (auto* stop = std::get_if<said::Stop>(&message.what); stop != nullptr && stop->is_error)
      progress_.emplace_back(progress::Problem{std::move(stop->message), true});
    const bool was_lost = std::exchange(context_lost_, context_lost_ || !message.device_error.empty());
    if (context_lost_ && !was_lost && !running_)
      progress_.emplace_back(
          progress::Problem{"outside any test, the GPU failed with " + message.device_error});
    auto* said = std::get_if<said::Result>(&message.what);
    if (said == nullptr || !running_) return;
    auto result = with_device_error(std::move(*said), message.device_error);
    if (fails_run(result.outcome)) progress_.emplace_back(progress::Failing{*running_, result.message, at});
    progress_.emplace_back(
        progress::Verdict{*running_, result.outcome, at - since_, std::move(result.message)});
    progress_.emplace_back(progress::Between{});
    running_.reset();
  }

  const Suite& suite_;
  PythonSettings settings_;
  std::filesystem::path scratch_;
  Tail file_;
  LineSplitter lines_{1U << 30U};
  std::deque<WorkerMessage> messages_;
  std::uint64_t routed_ = 0;
  std::size_t begun_ = 0;
  std::optional<std::size_t> running_;
  double since_ = 0;
  bool context_lost_ = false;
  std::vector<Progress> progress_;
};

}  // namespace

std::optional<Command> PythonBatches::list_command(Environment environment,
                                                   const std::filesystem::path& scratch) {
  PythonSettings settings = settings_;
  settings.progress = scratch / rank_file::progress;
  return python_command(suite_, settings, std::move(environment), scratch);
}

std::vector<Test> PythonBatches::read_listing(const std::filesystem::path& scratch) {
  const auto text = read_listing_file(scratch / rank_file::progress);
  bool is_damaged = false;
  for (const auto line : split(trim(text), '\n')) {
    WorkerMessage message = read_worker_message(line);
    is_damaged = is_damaged || (!line.empty() && std::holds_alternative<said::Damaged>(message.what));
    auto* ready = std::get_if<said::Ready>(&message.what);
    if (ready == nullptr || !ready->tests) continue;
    ready_ = std::move(*ready);
    return std::exchange(ready_.tests, std::nullopt).value_or(std::vector<Test>{});
  }
  throw SetupError(is_damaged ? said::Damaged::message : "it ended before it had listed its tests");
}

std::unique_ptr<Batch> PythonBatches::new_batch(const std::vector<const Test*>& tests,
                                                BatchPlace place) const {
  PythonSettings settings = settings_;
  settings.progress = place.scratch / rank_file::progress;
  for (const Test* test : tests) settings.batch.push_back(test->own_name());
  return std::make_unique<PythonBatch>(suite_, std::move(settings), std::move(place.scratch));
}

}  // namespace testbay
