#include "store/journal.hpp"

#include <fmt/format.h>

#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>
#include <optional>

#include "model/error.hpp"
#include "store/model_json.hpp"
#include "store/run_folder.hpp"
#include "text/lines.hpp"

namespace testbay {
namespace {

constexpr int journal_format = 1;

Json encode(const Event& event) {
  Json json;
  const auto about = [&](const char* name, JobId job) {
    json["event"] = name;
    json["job"] = job;
  };
  std::visit(
      Overloaded{
          [&](const event::RunStarted& run) {
            json = {{"format", journal_format}, {"event", "run"},       {"id", run.id},
                    {"time", run.time},         {"folder", run.folder}, {"arguments", run.arguments},
                    {"devices", run.devices},   {"lanes", run.lanes},   {"suites", run.suites}};
          },
          [&](const event::LaneAdded& added) { json = {{"event", "lane"}, {"lane", added.lane}}; },
          [&](const event::LeftOut& left) {
            json = {{"event", "left-out"}, {"suite", left.suite}, {"reason", left.reason}};
          },
          [&](const event::Suppressed& some) {
            json = {
                {"event", "suppressed"}, {"rule", some.rule}, {"reason", some.reason}, {"count", some.count}};
          },
          [&](const event::Listed& listed) {
            json = {{"event", "listed"}, {"lane", listed.lane}, {"ids", listed.ids}};
          },
          [&](const event::Started& started) {
            about("started", started.job);
            json["slot"] = started.slot;
            json["at"] = std::round(started.at * 1e4) / 1e4;
          },
          [&](const event::Provisional& passed) { about("provisional", passed.job); },
          [&](const event::Suspected& suspected) {
            about("suspected", suspected.job);
            json["attempt"] = suspected.attempt;
          },
          [&](const event::Withdrawn& withdrawn) { about("withdrawn", withdrawn.job); },
          [&](const event::Finished& finished) {
            about("finished", finished.job);
            json["result"] = finished.result;
          },
          [&](const event::Span& span) {
            json["event"] = "span";
            to_json(json, span);
          },
          [&](const event::Note& note) { json = {{"event", "note"}, {"text", note.text}}; },
          [&](const event::RunEnded& end) {
            json = {
                {"event", "ended"}, {"status", end.status}, {"seconds", end.seconds}, {"reason", end.reason}};
          },
      },
      event);
  return json;
}

// Empty for a kind of event that a later version added without a change of format.
std::optional<Event> decode(const Json& json) {
  if (const int format = json.value("format", journal_format); format != journal_format) {
    throw std::invalid_argument(fmt::format(
        "it has format {}, and this testbay reads format {}; use a later testbay", format, journal_format));
  }
  const std::string name = json.at("event");
  if (name == "run") {
    return event::RunStarted{json.at("id"),
                             json.at("time"),
                             json.at("folder"),
                             json.at("arguments"),
                             json.at("devices"),
                             json.at("lanes"),
                             json.value("suites", std::vector<std::string>{})};
  }
  if (name == "lane") return event::LaneAdded{json.at("lane").get<LaneKey>()};
  if (name == "left-out") return event::LeftOut{json.at("suite"), json.at("reason")};
  if (name == "suppressed") return event::Suppressed{json.at("rule"), json.at("reason"), json.at("count")};
  if (name == "listed") return event::Listed{json.at("lane"), json.at("ids"), {}};
  if (name == "started") return event::Started{json.at("job"), json.at("slot"), json.at("at")};
  if (name == "provisional") return event::Provisional{json.at("job")};
  if (name == "suspected") return event::Suspected{json.at("job"), json.at("attempt")};
  if (name == "withdrawn") return event::Withdrawn{json.at("job")};
  if (name == "finished") return event::Finished{json.at("job"), json.at("result")};
  if (name == "span") return span_from(json);
  if (name == "note") return event::Note{json.at("text")};
  if (name == "ended") return event::RunEnded{json.at("status"), json.at("seconds"), json.at("reason")};
  return std::nullopt;
}

}  // namespace

Journal::Journal(const fs::path& run_folder) : file_(run_folder / journal_name, OutputFile::Mode::append) {}

void Journal::append(const Event& event) { file_.write(dump(encode(event)) + '\n'); }

void read_journal(const fs::path& run_folder, const std::function<void(Event)>& on_event) {
  const auto path = run_folder / journal_name;
  const Fd file = open_to_read(path);
  if (!file) throw_errno("read " + path.string());
  std::size_t number = 0;
  const auto read_line = [&](std::string_view line) {
    ++number;
    try {
      const auto json = Json::parse(line);
      if (json.contains("format") != (number == 1))
        throw std::invalid_argument("only the first line names the format");
      if (auto event = decode(json)) on_event(std::move(*event));
    } catch (const std::exception& error) {
      throw SetupError(
          fmt::format("{}:{}: cannot read the journal: {}", path.string(), number, error.what()));
    }
  };
  LineSplitter lines(1U << 30U);
  read_available(
      file.get(), [&](std::string_view bytes) { lines.feed(bytes, read_line); },
      std::numeric_limits<std::size_t>::max());
  if (number == 0) throw SetupError(path.string() + " is empty: the run ended before it had begun");
}

}  // namespace testbay
