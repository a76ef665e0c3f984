// `testbay run`: plan, execute, journal, report.
#include "cli/outputs.hpp"
#include "cli/verbs.hpp"
#include "model/error.hpp"
#include "report/terminal.hpp"
#include "run/dispatcher.hpp"
#include "store/journal.hpp"
#include "store/run_folder.hpp"

namespace testbay {
namespace {

// Hands each event to the journal, the record and the terminal.
class Audience : public Observer {
 public:
  Audience(const fs::path& folder, Record& record, Terminal& terminal)
      : journal_(folder), record_(record), terminal_(terminal) {}

  void observe(Event event) override {
    record_.apply(event);
    terminal_.show(event);
    journal_.append(event);
  }

  bool flush() override {
    journal_.flush();
    return terminal_.refresh(now());
  }

 private:
  Journal journal_;
  Record& record_;
  Terminal& terminal_;
};

void execute(Plan& plan, const Options& options, Record& record, Terminal& terminal) {
  Audience audience(record.folder(), record, terminal);
  event::RunStarted start{
      record.folder().filename(), timestamp(), plan.base(), options.command_line, plan.devices(), {}, {}};
  for (std::size_t stage = whole_run + 1; stage < plan.stages.size(); ++stage) {
    if (plan.stages[stage].left_out != not_asked_for) start.suites.push_back(plan.stages[stage].name());
  }
  for (const Lane& lane : plan.lanes) start.lanes.push_back(lane.key);
  audience.observe(std::move(start));
  History history(plan.base());
  if (!history.warning().empty()) audience.observe(event::Note{history.warning()});
  audience.observe(dispatch(plan, record.folder(), history, audience));
  audience.flush();
  history.save();
}

}  // namespace

int run_verb(const Options& options) {
  claim_report_files(options.reports);
  Plan plan = make_plan(options, inherited_environment());
  claim_suite_reports(plan);
  Record record(create_run_folder(plan.base()));
  Console console = open_console(options.reports);
  Terminal terminal(record, console, options.reports);

  std::optional<Error> failure;
  try {
    execute(plan, options, record, terminal);
  } catch (const Error& error) {  // a full disk, say: what is known so far is still reported
    failure = error;
    record.apply(event::RunEnded{error.status(), record.end().seconds, error.what()});
  }
  record.close();
  terminal.show_summary(false);
  write_report_files(record, options.reports, suite_reports(plan));
  if (failure) throw Error(*failure);
  return record.end().status;
}

}  // namespace testbay
