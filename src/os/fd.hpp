// The owner of one file descriptor.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <utility>

namespace testbay {

class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Fd& operator=(Fd&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  Fd(const Fd&) = delete;
  Fd& operator=(const Fd&) = delete;
  ~Fd();

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

// Throws a SetupError that adds the cause in errno to what was being done.
[[noreturn]] void throw_errno(const std::string& action);

// Takes ownership of a system call's result, or throws if the call failed.
Fd checked_fd(int fd, const std::string& action);

// Returns false, with errno set, if the bytes could not all be written.
bool write_all(int fd, std::string_view bytes);

// Writes as much as it can without blocking, even to a blocking descriptor, and removes that from `bytes`.
// Returns false after a permanent error, such as a closed pipe.
bool write_available(int fd, std::string& bytes);
bool becomes_writable(int fd, double within_seconds);

using ByteSink = std::function<void(std::string_view)>;

// Reads what a file or a non-blocking descriptor has now, stopping soon after `limit` bytes so that a
// fast writer cannot hold the caller up. Returns false at the end of the file.
bool read_available(int fd, const ByteSink& sink, std::size_t limit = std::size_t{1} << 21U);

}  // namespace testbay
