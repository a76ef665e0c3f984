#include "os/background.hpp"

#include <condition_variable>
#include <exception>
#include <mutex>
#include <utility>

#include "os/event_loop.hpp"

namespace testbay {

// Whose turn it is, between the loop and one SideTask.
class Turns {
 public:
  enum class State { ready, running, waiting, ended };
  // Not a std::exception, so that the work does not catch it.
  struct Cancelled {};

  void set(State state) {
    const std::scoped_lock lock(mutex_);
    state_ = state;
    changed_.notify_all();
  }

  // For the task.
  void await_turn() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return state_ == State::running; });
    if (is_cancelled_) throw Cancelled{};
  }

  // For the loop. Returns whether the task has ended.
  bool give_turn(bool to_cancel) {
    std::unique_lock lock(mutex_);
    is_cancelled_ = to_cancel;
    if (to_cancel) changed_.wait(lock, [&] { return state_ != State::waiting; });
    if (state_ == State::ready) state_ = State::running;
    changed_.notify_all();
    changed_.wait(lock, [&] { return state_ != State::running; });
    return state_ == State::ended;
  }

  std::exception_ptr error;

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  State state_ = State::ready;
  bool is_cancelled_ = false;
};

namespace {

// Null unless this thread is a task's, and has the turn.
thread_local Turns* own_turns = nullptr;

// Returns what the function has thrown, if anything.
std::exception_ptr exception_from(const std::function<void()>& function) {
  try {
    function();
    return nullptr;
  } catch (...) {
    return std::current_exception();
  }
}

}  // namespace

std::thread start_thread(std::function<void()> work) {
  const SignalsBlocked inherited;
  return std::thread(std::move(work));
}

SideTask::SideTask(std::function<void()> work)
    : turns_(std::make_unique<Turns>()), thread_(start_thread([turns = turns_.get(), work = std::move(work)] {
        own_turns = turns;
        turns->error = exception_from([&] {
          turns->await_turn();
          work();
        });
        turns->set(Turns::State::ended);
      })) {}

SideTask::~SideTask() {
  while (!turns_->give_turn(true)) {
  }
  thread_.join();
}

bool SideTask::advance() {
  if (!turns_->give_turn(false)) return false;
  if (turns_->error) std::rethrow_exception(std::exchange(turns_->error, nullptr));
  return true;
}

void waiting(const std::function<void()>& wait) {
  Turns* const turns = std::exchange(own_turns, nullptr);
  if (turns == nullptr) return wait();
  turns->set(Turns::State::waiting);
  const auto error = exception_from(wait);
  own_turns = turns;
  turns->set(Turns::State::ready);
  turns->await_turn();
  if (error) std::rethrow_exception(error);
}

}  // namespace testbay
