#include "cluster/supervisor.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <list>

#include "cluster/task_files.hpp"
#include "cluster/task_follower.hpp"
#include "model/error.hpp"
#include "os/keeper.hpp"
#include "os/query.hpp"
#include "store/merge.hpp"
#include "store/remainder.hpp"
#include "store/run_folder.hpp"
#include "store/shard_checks.hpp"
#include "text/strings.hpp"

namespace testbay {
namespace {

constexpr double read_every = 0.1;
constexpr unsigned default_resubmissions = 2;
// Slurm is polled rarely unless a task is about to end, because its controller serves the whole cluster.
constexpr double shortest_poll_interval = 0.5;
constexpr double longest_poll_interval = 15;
constexpr double longest_silence = 600;
constexpr double note_queueing_after = 10;

// Owns the submitted tasks. A task that is killed is submitted again for the tests that it has left.
class Supervisor {
 public:
  Supervisor(const Slurm& slurm, const Options& options, const Record& record, Observer& observer)
      : slurm_(slurm),
        options_(options),
        record_(record),
        observer_(observer),
        signals_(loop_, catch_signals({SIGINT, SIGTERM, SIGHUP, SIGQUIT}), [this] { read_signals(); }),
        keeper_(loop_, [this] { keeper_.poll(); }) {}

  event::RunEnded run() {
    submit(1, options_.slurm.tasks, 1);
    while (!is_abandoned_ && !std::ranges::all_of(tasks_, &Task::is_over)) {
      if (!observer_.flush() && end_.reason.empty())
        stop(exit_status::signal_base + SIGPIPE, "standard output was closed");
      loop_.wait(read_every);
      for (Task& task : tasks_) {
        if (!task.is_over) task.follower.follow(elapsed());
      }
      if (options_.max_fail > 0 && failures_ >= options_.max_fail && end_.reason.empty())
        stop(exit_status::failed, "stopped after " + plural(failures_, "failure") + " (--max-fail)");
      if (is_poll_due()) poll_slurm();
    }
    if (!is_abandoned_) keeper_.bequeath({});
    return finish_run();
  }

 private:
  struct Task {
    unsigned index;
    unsigned submission;
    std::size_t array;
    TaskFollower follower;
    bool is_over = false;
  };

  double elapsed() const { return now() - started_; }
  void note(std::string text) { joiner_.add(event::Note{std::move(text)}); }
  static fs::path folder_of(unsigned index, unsigned submission) {
    return task_folder(std::to_string(index), std::to_string(submission));
  }

  void publish(Event event) {
    const auto* finished = std::get_if<event::Finished>(&event);
    if (finished != nullptr && finished->result.blocks() && !record_.results()[finished->job].blocks())
      ++failures_;
    observer_.observe(std::move(event));
  }

  // Unlike in a rerun, a failed test counts as settled, because it already has its result in this run.
  Remainder remainder() const {
    Remainder left = options_.remainder ? *options_.remainder : Remainder{};
    for (const Result& result : record_.results()) {
      if (result.outcome != Outcome::not_run) left.lanes[result.lane].settled.insert(result.id);
    }
    for (const Task& task : tasks_) {
      if (!task.is_over) continue;
      for (const Result* result : unwitnessed_passes(task.follower.record()))
        left.lanes[result->lane].settled.erase(result->id);
    }
    return left;
  }

  void submit(unsigned first, unsigned last, unsigned submission) {
    const fs::path& run = record_.folder();
    const Remainder left = remainder();
    for (unsigned index = first; index <= last; ++index) {
      const auto folder = run / folder_of(index, submission);
      write_file(folder / journal_name, "");  // created now, because NFS caches that a file is missing
      if (options_.remainder || submission > 1) write_remainder(left, folder / task_file::remainder);
    }
    std::vector<std::string> argv = {
        own_program(),      std::string(task_argument),   run, std::to_string(submission),
        fs::current_path(), std::to_string(options_.seed)};
    argv.insert(argv.end(), options_.command_line.begin(), options_.command_line.end());
    const auto output = replace_all(run.native(), "%", "%%") / task_folder("%a", std::to_string(submission)) /
                        task_file::output;
    arrays_.push_back(slurm_.submit(fmt::format("{}-{}", first, last), output, argv));
    cancel_commands_.push_back(slurm_.cancel_command(arrays_.back()));
    keeper_.bequeath(cancel_commands_);
    for (unsigned index = first; index <= last; ++index) {
      tasks_.push_back({index, submission, arrays_.size() - 1,
                        TaskFollower({joiner_, publish_, record_, unconfirmed_}, folder_of(index, submission),
                                     tasks_.size())});
    }
    if (submission == 1) note("Slurm has it as job " + arrays_.back().id);
    submitted_at_ = polled_at_ = now();
  }

  bool is_poll_due() const {
    const bool any_is_ending = !end_.reason.empty() || std::ranges::any_of(tasks_, [](const Task& task) {
      return !task.is_over && task.follower.record().has_ended();
    });
    const double pause = any_is_ending ? 0 : std::min((now() - submitted_at_) / 10, longest_poll_interval);
    return now() >= polled_at_ + std::max(pause, shortest_poll_interval);
  }

  void poll_slurm() {
    for (std::size_t array = 0, known = arrays_.size(); array < known; ++array) {
      std::vector<Task*> open;
      for (Task& task : tasks_) {
        if (task.array == array && !task.is_over) open.push_back(&task);
      }
      const auto states = open.empty() ? std::nullopt : states_of(arrays_[array]);
      if (!states) continue;
      for (Task* task : open)
        update_task(*task,
                    states->contains(task->index) ? states->at(task->index) : TaskState{"CANCELLED", ""});
    }
    polled_at_ = now();
  }

  std::optional<std::map<unsigned, TaskState>> states_of(const ArrayJob& job) {
    try {
      auto states = slurm_.states(job);
      answered_at_ = now();
      return states;
    } catch (const SetupError& error) {
      note(std::string("Slurm does not answer, and is asked again: ") + error.what());
      is_abandoned_ = now() > answered_at_ + longest_silence;
      if (is_abandoned_ && end_.reason.empty()) end_ = {exit_status::setup, 0, "Slurm has stopped answering"};
      return std::nullopt;
    }
  }

  void update_task(Task& task, const TaskState& state) {
    if (state.name == "RUNNING") task.follower.confirm_running(elapsed());
    if (state.name == "PENDING" && now() > submitted_at_ + note_queueing_after)
      note("tasks are waiting in Slurm's queue: " + state.reason);
    if (!state.is_over()) return;
    task.is_over = true;
    task.follower.finish(elapsed());
    if (!end_.reason.empty()) return;
    const event::RunEnded& end = task.follower.record().end();
    if (!task.follower.was_cut_short()) {
      if (end.status == exit_status::usage || end.status == exit_status::setup)
        setup_status_ = std::max(setup_status_, end.status);
      if (!end.reason.empty()) problems_.push_back(fmt::format("task {}: {}", task.index, end.reason));
      return;
    }
    const auto what = fmt::format("task {} did not finish ({})", task.index, state.name);
    if (task.submission > options_.slurm.resubmissions.value_or(default_resubmissions)) {
      problems_.push_back(
          fmt::format("{} in {}\n{}", what, plural(task.submission, "submission"), describe_output(task)));
      return;
    }
    try {
      submit(task.index, task.index, task.submission + 1);
      note(what + ", so the rest of it is job " + arrays_.back().id);
    } catch (const SetupError& error) {
      problems_.push_back(what + ", and could not be submitted again: " + error.what());
    }
  }

  std::string describe_output(const Task& task) const {
    const auto file = record_.folder() / folder_of(task.index, task.submission) / task_file::output;
    if (!open_to_read(file))
      return "it left no output, so it never started, or its machine does not share this folder";
    return "its output ends:\n" + std::string(trim(read_tail(file, 1000)));
  }

  void stop(int status, const std::string& reason) {
    end_ = {status, 0, reason};
    note(reason + "; cancelling the tasks");
    for (const Command& cancel : cancel_commands_) {
      try {
        query(cancel, "scancel", slurm_timeout);
      } catch (const SetupError& error) {
        note(error.what());
      }
    }
  }

  // After a second signal, Slurm is left to end the tasks by itself.
  void read_signals() {
    while (const auto signal = next_signal(signals_.fd())) {
      is_abandoned_ = !end_.reason.empty();
      if (!is_abandoned_) stop(exit_status::signal_base + *signal, "interrupted by " + signal_name(*signal));
    }
  }

  event::RunEnded finish_run() {
    std::vector<const Record*> records;
    for (Task& task : tasks_) {
      if (!task.is_over) task.follower.finish(elapsed());
      records.push_back(&task.follower.record());
    }
    std::ranges::copy(find_different_plans(records), std::back_inserter(problems_));
    if (end_.reason.empty() && !problems_.empty()) end_.reason = first_line(problems_[0]);
    std::vector<Result> errors;
    if (end_.reason.empty())
      errors = find_unproven_suites(records, options_.remainder ? *options_.remainder : Remainder{});
    if (!problems_.empty()) errors.push_back(shards_error(problems_));
    for (Result& error : errors) {
      const JobId job = joiner_.jobs_for(error.lane, {error.id})[0];
      publish(event::Finished{job, std::move(error)});
    }
    if (end_.status == 0) end_.status = setup_status_ != 0 ? setup_status_ : status_of(record_.results());
    if (end_.status == exit_status::no_tests && options_.remainder && options_.remainder->any_ran)
      end_.status = exit_status::ok;
    end_.seconds = elapsed();
    return end_;
  }

  const Slurm& slurm_;
  const Options& options_;
  const Record& record_;
  Observer& observer_;
  EventLoop loop_;
  Source signals_;
  Keeper keeper_;  // cancels the tasks if this process is killed
  std::vector<Command> cancel_commands_;
  Joiner::Publish publish_ = [this](Event event) { publish(std::move(event)); };
  Joiner joiner_{publish_};
  std::map<JobId, Attempt> unconfirmed_;
  std::vector<ArrayJob> arrays_;
  std::list<Task> tasks_;
  std::vector<std::string> problems_;
  std::size_t failures_ = 0;
  int setup_status_ = 0;
  double started_ = now();
  double submitted_at_ = 0;
  double polled_at_ = 0;
  double answered_at_ = now();
  bool is_abandoned_ = false;
  event::RunEnded end_;
};

}  // namespace

event::RunEnded supervise(const Slurm& slurm, const Options& options, const Record& record,
                          Observer& observer) {
  return Supervisor(slurm, options, record, observer).run();
}

}  // namespace testbay
