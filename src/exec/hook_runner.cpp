#include "exec/hook_runner.hpp"

#include <algorithm>

#include "devices/masks.hpp"
#include "os/scripts.hpp"
#include "text/printable.hpp"
#include "text/strings.hpp"
#include "text/units.hpp"

namespace testbay {
namespace {

constexpr std::size_t longest_output = 30'000;

std::vector<Command> commands_of(const Plan& plan, const Scope& scope, const std::vector<Names>& all) {
  Environment environment = changed(plan.environment, scope.env);
  const auto is_like_first = [&](const Device& device) { return device.vendor == plan.devices()[0].vendor; };
  // Of two vendors, only the inherited masks can say which devices are ours.
  if (!plan.devices().empty() && std::ranges::all_of(plan.devices(), is_like_first))
    show_only(plan.devices(), plan.machine, environment);
  std::vector<Command> commands;
  commands.reserve(all.size());
  for (Names argv : all) {
    commands.push_back({std::move(argv), environment,
                        scope.folder.empty() ? plan.base().string() : scope.folder, "", Strays::spared});
  }
  return commands;
}

}  // namespace

HookRunner::HookRunner(EventLoop& loop, const Plan& plan, std::size_t stage,
                       const std::filesystem::path& folder)
    : keeper_(loop, [this] { pump(); }),
      base_(plan.base()),
      limits_(plan.settings_of(stage).limits),
      watchdog_(limits_.grace),
      log_(folder, "workers/stage-" + std::to_string(stage) + ".log") {
  const SuiteConfig& config = plan.stages[stage].config;
  setup_ = commands_of(plan, config.scope, config.hooks.setup);
  cleanup_ = commands_of(plan, config.scope, config.hooks.cleanup);
}

void HookRunner::set_up() {
  queue_.assign(setup_.begin(), setup_.end());
  start_next();
}

void HookRunner::clean_up() {
  cleaning_ = true;
  queue_.assign(cleanup_.begin(), cleanup_.end());
  start_next();
}

void HookRunner::interrupt(bool everything) {
  if (everything) {
    cleanup_.clear();
    keeper_.bequeath({});
  }
  if (!running_ || (cleaning_ && !everything)) return;
  queue_.clear();
  watchdog_.stop(Watchdog::Cause::interrupt, everything ? Watchdog::Step::kill : Watchdog::Step::terminate,
                 now());
}

void HookRunner::start_next() {
  running_.reset();
  watchdog_.reset();
  // As late as can be, since an earlier command may have made the program.
  const auto located = [&](Command command) {
    command.argv[0] = locate_program(command.argv[0], base_, command.environment);
    return command;
  };
  if (!queue_.empty()) {
    running_ = located(std::move(queue_.front()));
    queue_.pop_front();
    keeper_.run(*running_);
    watchdog_.arm(now() + limits_.startup);
  }
  std::vector<Command> will = cleaning_ ? std::vector(queue_.begin(), queue_.end()) : cleanup_;
  std::ranges::transform(will, will.begin(), located);
  keeper_.bequeath(will);
}

void HookRunner::tick(double now) {
  while (const auto step = watchdog_.poll(now)) {
    take_step(*step, keeper_);
    if (step == Watchdog::Step::give_up) pump();
  }
}

void HookRunner::pump() {
  for (auto end = keeper_.poll();; end = keeper_.poll()) {
    keeper_.read_output([&](std::string_view bytes) {
      log_.write(bytes);
      output_ = abridge(output_ + std::string(bytes), 4 * longest_output);
    });
    if (!end || !running_) return;
    const auto cause = watchdog_.cause();
    const bool failed = cause ? cause == Watchdog::Cause::timeout : !end->exited_with(0);
    const auto how = cause ? "timed out after " + format_duration(limits_.startup)
                           : end->describe() + line_ends_hint(running_->argv.at(0));
    const auto what = (cleaning_ ? "clean-up failed: " : "set-up failed: ") +
                      fit(printable_name(join(running_->argv, " ")), 200);
    ended_.push_back({failed ? what + " " + how : "",
                      abridge(trim(std::exchange(output_, {})), longest_output), log_.finish()});
    if (failed && !cleaning_) queue_.clear();
    start_next();
  }
}

}  // namespace testbay
