// A slot whose workers are launches: the launcher, and in each rank a shim, the tool if any, and the program.
#include <algorithm>

#include "frameworks/python_batch.hpp"
#include "model/error.hpp"
#include "os/shim.hpp"
#include "run/ranks/ranked_batch.hpp"
#include "run/slots/batch_slot.hpp"

namespace testbay {
namespace {

class RankSlot : public BatchSlot {
 public:
  RankSlot(Workshop& workshop, const SlotStart& start, const LaneKnowledge& known)
      : BatchSlot(workshop, start, known) {
    if (!lane_.framework) python_.emplace(lane_.suite, python_settings(""));
  }

 private:
  BatchFramework& framework() override { return python_ ? *python_ : BatchSlot::framework(); }
  bool has_parent_tool() const { return tool_ && lane_.tool->traits().is_parent; }

  World& new_world() {
    const Plan& plan = workshop_.plan;
    const WorldSetup setup{*lane_.launcher,    ranks_,           lease_,
                           plan.machine,       plan.environment, environment_,
                           lane_.limits.grace, has_parent_tool()};
    return world_.emplace(setup, keeper_.scratch() / ("launch-" + std::to_string(worker())), worker_log_);
  }

  // As ranks too, since a program may need its peers before it gets as far as its tests. But the command that
  // lists commands is another program.
  std::optional<Command> start_listing() override {
    if (lane_.suite.framework == "command") return BatchSlot::start_listing();
    begin_worker();
    World& world = new_world();
    std::vector<Command> commands;
    commands.reserve(world.size());
    for (unsigned rank = 0; rank < world.size(); ++rank)
      commands.push_back(
          in_place(framework().list_command(environment_, world.scratch_of(rank)).value_or(Command{})));
    return world.launch(commands);
  }

  void follow_listing(World& world) {
    world.follow();
    for (unsigned rank = 0; rank < world.size(); ++rank)
      world.read_output(rank, [&](std::string_view bytes) { world.rank(rank).log.write(bytes); });
  }

  report::Listed read_listing(const ProcessEnd& end) override {
    if (!world_) return BatchSlot::read_listing(end);
    follow_listing(*world_);
    const auto bad_end = world_->first_bad_end();
    if (python_ && bad_end && bad_end->exited_with(python_usage_status))
      throw UsageError(world_->last_output());
    // The launcher's status is not asked: Open MPI objects to a listing that never calls MPI_Finalize.
    const bool all_began =
        std::ranges::all_of(world_->ranks(), [](const auto& rank) { return rank.began.has_value(); });
    const auto listed = world_->ranks_where(&World::Rank::ended_by_itself);
    const bool timed_out = watchdog_.cause() == Watchdog::Cause::timeout;
    if (timed_out) throw SetupError(world_->describe_end(timeout_message(false)));
    if (bad_end || !all_began || listed.empty() || !world_->refusal().empty())
      throw SetupError(world_->describe_end(end.describe()));
    auto tests = framework().read_listing(world_->scratch_of(listed[0]));
    return {std::move(tests), python_ ? python_->ready() : said::Ready{}};
  }

  Command start_batch(const std::vector<const Test*>& tests) override {
    World& world = new_world();
    const auto wrap = [this, &world](Command command, unsigned rank) {
      if (has_parent_tool())
        command = with_shim(std::move(command), world.scratch_of(rank) / rank_file::status);
      return under_tool(std::move(command), rank);
    };
    const auto new_log = [this](std::size_t test) { return new_test_log(job_of(test)); };
    auto batch =
        std::make_unique<RankedBatch>(world, framework(), tests, place(), RankedBatch::Hooks{wrap, new_log});
    ranked_ = batch.get();
    batch_ = std::move(batch);
    return batch_->command(environment_);
  }

  Ending read_ending(const ProcessEnd& launcher, const std::optional<std::string>& timed_out) override {
    if (!world_) return BatchSlot::read_ending(launcher, timed_out);
    std::vector<ProcessEnd> ends;
    for (const auto& rank : world_->ranks())
      ends.push_back(rank.ended ? rank.ended->outermost : ProcessEnd{ProcessEnd::How::lost});
    const bool any_was_stopped = !std::ranges::all_of(world_->ranks(), &World::Rank::ended_by_itself);
    return {launcher, world_->describe_end(timed_out.value_or(launcher.describe())),
            tool_ ? tool_->closing(ends) : Closing{}, any_was_stopped, !world_->refusal().empty()};
  }

  void add_evidence(std::size_t test, Attempt& attempt) override {
    ranked_->complete(test, attempt, log_of(test));
  }

  std::string with_cause(const std::string& message) const override {
    if (world_ && !world_->refusal().empty()) return message;
    const auto output = world_ ? world_->last_output() : "";
    return with_output(output.empty() ? message : message + '\n' + output);
  }

  void forget_worker() override {
    batch_.reset();
    ranked_ = nullptr;
    world_.reset();
  }

  void look() override {
    if (!world_) return;
    if (!batch_) follow_listing(*world_);
    if (world_->is_overdue() && !watchdog_.cause()) abandon();
    pump();
  }

  // The shims are asked first, since ranks on other machines are not ours to signal.
  void enforce(Watchdog::Step step) override {
    if (world_) world_->stop();
    if (!world_ || step != Watchdog::Step::terminate ||
        !world_->ranks_where([](const auto& rank) { return !rank.began; }).empty())
      BatchSlot::enforce(step);
  }

  std::optional<PythonBatches> python_;
  std::optional<World> world_;
  RankedBatch* ranked_ = nullptr;
};

}  // namespace

std::unique_ptr<Slot> new_rank_slot(Workshop& workshop, const SlotStart& start, const LaneKnowledge& known) {
  auto slot = std::make_unique<RankSlot>(workshop, start, known);
  slot->open();
  return slot;
}

}  // namespace testbay
