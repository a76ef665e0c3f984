#include "store/record.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "model/error.hpp"
#include "store/journal.hpp"
#include "store/run_folder.hpp"

namespace testbay {

Record Record::from_journal(const std::filesystem::path& folder) {
  Record record(folder);
  read_journal(folder, [&](Event event) { record.apply(std::move(event)); });
  record.close();
  return record;
}

void Record::apply(Event event) {
  std::visit(Overloaded{
                 [&](event::RunStarted& start) {
                   start_ = std::move(start);
                   lanes_listed_.resize(start_.lanes.size());
                 },
                 [&](event::LaneAdded& added) {
                   start_.lanes.push_back(std::move(added.lane));
                   lanes_listed_.push_back(false);
                 },
                 [&](event::LeftOut& left) { left_out_.push_back(std::move(left)); },
                 [&](const event::Suppressed& some) { count_suppressed(some); },
                 [&](event::Listed& listed) {
                   lanes_listed_.at(listed.lane) = true;
                   for (auto& id : listed.ids) add_job(start_.lanes[listed.lane], std::move(id));
                 },
                 [&](const event::Started& started) {
                   advance(started.job, Stage::running);
                   end_.seconds = started.at;
                 },
                 [&](const event::Provisional& passed) { advance(passed.job, Stage::provisional); },
                 [&](const event::Withdrawn& withdrawn) { advance(withdrawn.job, Stage::waiting); },
                 [&](event::Suspected& suspected) {
                   advance(suspected.job, Stage::waiting);
                   resolve_logs(suspected.attempt, folder_);
                   results_[suspected.job].attempts.push_back(std::move(suspected.attempt));
                 },
                 [&](event::Finished& finished) {
                   advance(finished.job, Stage::finished);
                   resolve_logs(finished.result, folder_);
                   results_[finished.job] = std::move(finished.result);
                 },
                 [&](event::Span& span) { spans_.push_back(std::move(span)); },
                 [&](event::Note& note) { notes_.push_back(std::move(note.text)); },
                 [&](event::RunEnded& end) {
                   end_ = std::move(end);
                   ended_ = true;
                 },
             },
             event);
}

void Record::advance(JobId job, Stage stage) {
  if (stages_.at(job) != Stage::finished) stages_[job] = stage;
}

void Record::add_job(const LaneKey& lane, std::string id) {
  Result& result = results_.emplace_back();
  result.lane = lane;
  result.id = std::move(id);
  stages_.push_back(Stage::waiting);
}

void Record::count_suppressed(const event::Suppressed& more) {
  const auto same = std::ranges::find_if(suppressed_, [&](const event::Suppressed& some) {
    return some.rule == more.rule && some.reason == more.reason;
  });
  if (same == suppressed_.end()) {
    suppressed_.push_back(more);
  } else {
    same->count += more.count;
  }
}

void Record::close() {
  if (!ended_) {
    end_.status = exit_status::failed;
    end_.reason = "the run never ended: it is still going, or its runner was killed";
  }
  for (const auto& suite : start_.suites) {
    if (std::ranges::count(start_.lanes, suite, &LaneKey::suite) +
            std::ranges::count(left_out_, suite, &event::LeftOut::suite) ==
        0)
      apply(event::LaneAdded{{suite, "", ""}});
  }
  for (std::size_t lane = 0; lane < lanes_listed_.size(); ++lane) {
    if (!lanes_listed_[lane]) add_unlisted_jobs(start_.lanes[lane]);
    lanes_listed_[lane] = true;
  }
  for (JobId job = 0; job < results_.size(); ++job) {
    if (stages_[job] != Stage::finished) close_job(job);
  }
}

// The suite's tests if another lane has listed them, otherwise the suite itself.
void Record::add_unlisted_jobs(const LaneKey& lane) {
  std::set<std::string> seen = {lane.suite};
  const std::size_t known = results_.size();
  for (std::size_t job = 0; job < known; ++job) {
    if (results_[job].lane.suite == lane.suite && seen.insert(results_[job].id).second)
      add_job(lane, results_[job].id);
  }
  if (results_.size() == known) add_job(lane, lane.suite);
}

void Record::close_job(JobId job) {
  Result& result = results_[job];
  const Stage stage = std::exchange(stages_[job], Stage::finished);
  if (!result.attempts.empty()) {  // a failure whose trial never came
    result.adopt(result.attempts.front());
    result.confirmed = false;
  } else if (stage == Stage::running) {
    result.message = was_running_message;
  } else if (stage == Stage::provisional) {
    result.message = "did not fail, but the run was stopped before " + result.lane.tool + " had confirmed it";
  }
}

void Record::merge(Record later) {
  const auto key = [](const Result& r) { return std::tuple(r.lane.suite, r.id, r.lane.target, r.lane.tool); };
  std::map<decltype(key(results_[0])), std::size_t> places;
  for (std::size_t place = 0; place < results_.size(); ++place) places.emplace(key(results_[place]), place);
  for (auto& result : later.results_) {
    const auto [place, is_new] = places.emplace(key(result), results_.size());
    if (is_new) {
      results_.push_back(std::move(result));
    } else if (result.outcome != Outcome::not_run) {
      results_[place->second] = std::move(result);
    }
  }
  stages_.resize(results_.size(), Stage::finished);
  notes_.insert(notes_.end(), later.notes_.begin(), later.notes_.end());
  for (const auto& some : later.suppressed_) count_suppressed(some);
  for (auto& device : later.start_.devices) {
    if (std::ranges::count(start_.devices, device.id, &Device::id) == 0)
      start_.devices.push_back(std::move(device));
  }

  const auto any = [&](auto wanted) { return std::ranges::any_of(results_, wanted, &Result::outcome); };
  const bool unfinished = any([](Outcome outcome) { return outcome == Outcome::not_run; });
  const bool ran = any([](Outcome outcome) { return outcome != Outcome::skipped; });
  ended_ = true;
  end_.seconds += later.end_.seconds;
  end_.reason = unfinished ? "some tests have a result in none of the runs" : "";
  end_.status = ran ? exit_status::ok : exit_status::no_tests;
  if (unfinished || std::ranges::any_of(results_, &Result::blocks)) end_.status = exit_status::failed;
}

}  // namespace testbay
