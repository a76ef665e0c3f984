#include "store/inspection.hpp"

#include <algorithm>
#include <set>

#include "model/error.hpp"
#include "store/journal.hpp"
#include "text/strings.hpp"

namespace testbay {
namespace {

constexpr std::size_t most_candidates = 10;

std::string resolve_id(const Record& record, const std::string& given) {
  std::set<std::string> ending;
  std::set<std::string> containing;
  for (const Result& result : record.results()) {
    if (result.id == given) return given;
    if (result.id.ends_with(given)) ending.insert(result.id);
    if (contains(result.id, given)) containing.insert(result.id);
  }
  if (ending.size() == 1) return *ending.begin();
  if (containing.size() == 1) return *containing.begin();
  const auto& start = record.start();
  if (containing.empty()) {
    throw UsageError(
        "run " + start.id + " has no test with '" + given + "' in its id" +
        (start.rerun_of.empty() ? "" : "; it is a rerun of " + start.rerun_of + ", which may have"));
  }
  std::vector<std::string> ids(containing.begin(), containing.end());
  ids.resize(std::min(ids.size(), most_candidates));
  throw UsageError(plural(containing.size(), "test") + " have '" + given + "' in their ids:\n  " +
                   join(ids, "\n  ") + (ids.size() < containing.size() ? "\n  ..." : ""));
}

// The slot of the attempt from which the result took its message and log.
std::optional<SlotId> slot_of_result(const Result& result) {
  const auto attempt = std::ranges::find_if(result.attempts, [&](const Attempt& any) {
    return any.log == result.log && fails_run(any.outcome) == fails_run(result.outcome);
  });
  return attempt == result.attempts.end() ? std::nullopt : std::optional(attempt->slot);
}

}  // namespace

std::vector<Inspection> inspect(const Record& record, const std::string& id) {
  struct Trace {
    std::optional<Reproduction> command;
    SlotId last_slot = 0;
  };
  std::map<JobId, Trace> traces;
  const auto whole_id = resolve_id(record, id);
  for (JobId job = 0; job < record.results().size(); ++job) {
    if (record.results()[job].id == whole_id) traces[job] = {};
  }
  std::map<SlotId, Reproduction> surroundings;
  read_journal(record.folder(), [&](Event event) {
    if (auto* opened = std::get_if<event::SlotOpened>(&event))
      surroundings[opened->slot] = std::move(opened->surroundings);
    const JobId* job = job_in(event);
    if (job == nullptr || !traces.contains(*job)) return;
    if (auto* repro = std::get_if<event::ReproCommand>(&event))
      traces[*job].command = std::move(repro->command);
    if (const auto* started = std::get_if<event::Started>(&event)) traces[*job].last_slot = started->slot;
  });

  std::vector<Inspection> inspections;
  for (const auto& [job, trace] : traces) {
    Inspection& inspection = inspections.emplace_back(Inspection{record.results()[job], {}});
    if (!trace.command) continue;
    inspection.command =
        surroundings[slot_of_result(inspection.result).value_or(trace.last_slot)].around(*trace.command);
    if (inspection.command->folder.empty()) inspection.command->folder = record.start().directory;
  }
  std::ranges::stable_partition(inspections,
                                [](const Inspection& one) { return fails_run(one.result.outcome); });
  return inspections;
}

}  // namespace testbay
