// The runner's half of the conversation with python/testbay/worker, which runs pytest and plain functions.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <list>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "model/result.hpp"
#include "model/suite.hpp"
#include "os/event_loop.hpp"
#include "os/process.hpp"
#include "text/lines.hpp"

namespace testbay {

namespace said {
// After each of these four the worker has waited for the device, and now waits for an answer.
struct Ready {
  std::optional<std::vector<Test>> tests;   // empty from a fork, which has its template's
  unsigned max_fail = 0;                    // from pytest's -x
  std::string junit = {};                   // from --junit-xml in pytest's own config
  std::vector<std::string> seed_args = {};  // they give another pytest the seeds that its plugins have here
  bool needs_controller = false;            // even if it has only ranks: their coverage has to be joined
};
struct Result {
  Outcome outcome = Outcome::error;
  std::string message;
  bool always_skips = false;
  Properties properties = {};
};
// Around the set-up or teardown of something wider than one test.
struct Enter {
  bool before_test = false;  // the test that the worker was given has yet to begin
};
struct Leave {};

struct Problem {
  std::string message;
};
// No more of the suite's tests are to run, as after pytest.exit.
struct Stop {
  std::string message;
  bool is_error = true;  // false if a failed test explains it
};
struct Exited {
  ProcessEnd end;
};
}  // namespace said

struct WorkerMessage {
  std::variant<said::Ready, said::Result, said::Enter, said::Leave, said::Problem, said::Stop, said::Exited>
      what;
  std::string device_error;  // set once the process can no longer use the GPU
  // What its GPU allocators hold now and held at most, if it uses any that it knows.
  std::optional<std::pair<std::uint64_t, std::uint64_t>> allocated;
  std::optional<double> sent_at = {};  // by `machine_time`, if the worker waits for an answer
};

struct PythonSettings {
  std::string socket;  // empty for a rank and for a controller
  std::string python;
  std::filesystem::path base;
  std::filesystem::path shared;
  bool templates = true;
  bool under_tool = false;
  bool pools_off = false;
  bool guards_lease = false;
  bool lists_only = false;
  unsigned seed = 0;
  std::filesystem::path controller = {};  // the folder of the suite's pytest controller, if it has one
  unsigned seat = 0;
  unsigned seats = 1;
  unsigned workers = 0;  // as many as -n or the config gives the suite, or 0
  // A rank has no socket. It is told its tests when it starts, and reports into this file.
  std::filesystem::path progress = {};
  std::vector<std::string> batch = {};
};

std::string json_line(const nlohmann::json& value);
// Throws a std::exception if the message is damaged.
WorkerMessage parse_worker_message(const nlohmann::json& message);
// A pass or a skip does not count if the test has left the GPU broken. An expected failure says so.
said::Result with_device_error(said::Result result, const std::string& device_error);

// Writes the worker's source and settings into the scratch folder.
Command python_command(const Suite& suite, const PythonSettings& settings, Environment environment,
                       const std::filesystem::path& scratch);

// How a person would run the same tests.
Invocation python_repro_command(const Suite& suite, const std::string& python,
                                const std::filesystem::path& base, const std::vector<const Test*>& tests);

// Makes a worker print the Python stacks of its threads.
int python_stack_signal();
// The status with which a worker ends when its arguments are wrong.
constexpr int python_usage_status = 4;

class PythonWorker {
 public:
  PythonWorker(EventLoop& loop, std::function<void()> on_activity);

  const std::string& socket_name() const { return socket_name_; }

  // What has arrived, in the order in which it happened.
  std::vector<WorkerMessage> receive();

  // With `is_last`, the test tears every fixture down, as the last of a session does.
  // The worker files the test's reports for the controller under the attempt's worker and position.
  void run(const std::string& id, bool is_last, WorkerId worker, std::uint32_t position);
  void go_on();
  void end();
  void fork();
  void dismiss_template();

  enum class Role { unknown, host, worker, fork_template };
  std::optional<pid_t> pid_of(Role role) const;
  // Whether a worker is still connected.
  bool hears_worker() const;

 private:
  struct Peer {
    Peer(EventLoop& loop, Fd fd, const std::function<void()>& on_activity, pid_t process)
        : source(loop, std::move(fd), on_activity), pid(process) {}
    Source source;
    pid_t pid;
    Role role = Role::unknown;
    bool is_open = true;
    LineSplitter lines{1U << 30U};
  };

  void read_peers(std::vector<WorkerMessage>& messages);
  void send(Role role, const std::string& line);

  EventLoop& loop_;
  std::function<void()> on_activity_;
  std::string socket_name_;
  std::optional<Source> listener_;
  std::list<Peer> peers_;
};

}  // namespace testbay
