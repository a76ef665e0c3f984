#include "os/event_loop.hpp"

#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <cmath>
#include <csignal>

namespace testbay {

double now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

double time_of_day() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

EventLoop::EventLoop() : epoll_(checked_fd(::epoll_create1(EPOLL_CLOEXEC), "create an event loop")) {}

void EventLoop::wait(double seconds) {
  std::array<epoll_event, 256> events;
  const int count =
      ::epoll_wait(epoll_.get(), events.data(), events.size(), static_cast<int>(std::ceil(seconds * 1000)));
  for (int i = 0; i < count; ++i) {
    const auto found = callbacks_.find(events.at(i).data.fd);
    if (found == callbacks_.end()) continue;
    const auto callback = found->second;  // a copy, since it may destroy its own source
    callback();
  }
}

Source::Source(EventLoop& loop, Fd fd, std::function<void()> on_readable) : loop_(loop), fd_(std::move(fd)) {
  epoll_event event{.events = EPOLLIN, .data = {.fd = fd_.get()}};
  if (::epoll_ctl(loop_.epoll_.get(), EPOLL_CTL_ADD, fd_.get(), &event) != 0) {
    throw_errno("watch a descriptor");
  }
  loop_.callbacks_[fd_.get()] = std::move(on_readable);
}

bool Source::read(const ByteSink& sink) {
  if (open_ && !read_available(fd_.get(), sink)) unwatch();
  return open_;
}

void Source::unwatch() {
  if (!std::exchange(open_, false)) return;
  ::epoll_ctl(loop_.epoll_.get(), EPOLL_CTL_DEL, fd_.get(), nullptr);
  loop_.callbacks_.erase(fd_.get());
}

Fd catch_signals(std::initializer_list<int> signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals) {
    struct sigaction current{};
    ::sigaction(signal, nullptr, &current);
    // A shell starts its background jobs with SIGINT ignored, yet `kill -INT` should stop them.
    if (current.sa_handler != SIG_IGN || signal == SIGINT) sigaddset(&set, signal);
  }
  ::sigprocmask(SIG_BLOCK, &set, nullptr);
  return checked_fd(::signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK), "catch signals");
}

SignalsBlocked::SignalsBlocked() {
  sigset_t all;
  sigfillset(&all);
  ::sigprocmask(SIG_BLOCK, &all, &before_);
}

SignalsBlocked::~SignalsBlocked() { ::sigprocmask(SIG_SETMASK, &before_, nullptr); }

std::optional<int> next_signal(int fd) {
  signalfd_siginfo info{};
  if (::read(fd, &info, sizeof info) != sizeof info) return std::nullopt;
  return static_cast<int>(info.ssi_signo);
}

}  // namespace testbay
