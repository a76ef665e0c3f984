// Starts each batch as one process. Under a tool that hides how its child ended, a shim records that.
#include "exec/transport.hpp"
#include "model/error.hpp"
#include "os/scripts.hpp"
#include "os/shim.hpp"

namespace testbay {
namespace {

class LocalTransport : public Transport {
 public:
  explicit LocalTransport(const SlotParts& slot)
      : lane_(slot.lane), process_(slot.process), tool_(slot.tool) {}

  BatchFramework& framework() override { return *lane_.framework; }

  std::optional<Command> start_listing() override {
    auto command = framework().list_command(process_.environment(), process_.keeper().scratch());
    if (!command) return std::nullopt;
    process_.begin_worker();
    lister_ = command->argv.at(0);
    if (command->folder.empty()) command->folder = lane_.suite.folder;
    return command;
  }

  report::Listed read_listing(const ProcessEnd& end) override {
    if (process_.watchdog().cause()) throw SetupError("it " + process_.timeout_message(false));
    const bool has_listed =
        framework().lists_with_any_status() ? end.how == ProcessEnd::How::exited : end.exited_with(0);
    if (!has_listed) throw SetupError("it " + end.describe() + line_ends_hint(lister_));
    return {framework().read_listing(process_.keeper().scratch())};
  }

  Launch start_batch(const std::vector<const Job*>& jobs, const BatchPlace& place) override {
    auto batch = framework().new_batch(tests_of(jobs), place);
    Command command = batch->command(process_.environment());
    if (tool_.is_parent()) {
      command.strays = Strays::killed;  // the tool would wait for them
      command = with_shim(std::move(command), status_file());
    }
    return {std::move(batch), tool_.wrap(std::move(command))};
  }

  Ending read_ending(const ProcessEnd& outermost, const std::optional<std::string>& timed_out) override {
    auto program = tool_.is_parent() ? take_shim_status(status_file()) : outermost;
    if (program) program->at = outermost.at;
    return {program,
            (program ? "the program " : lane_.key.tool + " ") +
                timed_out.value_or(program.value_or(outermost).describe()),
            tool_.instance() != nullptr ? tool_.instance()->closing(outermost) : Closing{}};
  }

  std::string with_cause(const std::string& message) const override { return process_.with_output(message); }
  void enforce(Watchdog::Step step) override { take_step(step, process_.keeper()); }

 private:
  std::filesystem::path status_file() const { return process_.keeper().scratch() / "status"; }

  const Lane& lane_;
  SlotProcess& process_;
  const ToolSession& tool_;
  std::string lister_;  // the program that lists the tests
};

}  // namespace

std::unique_ptr<Transport> new_local_transport(const SlotParts& slot) {
  return std::make_unique<LocalTransport>(slot);
}

}  // namespace testbay
