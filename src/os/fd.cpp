#include "os/fd.hpp"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstring>

#include "model/error.hpp"

namespace testbay {

Fd::~Fd() {
  if (fd_ >= 0) ::close(fd_);
}

void throw_errno(const std::string& action) {
  throw SetupError("cannot " + action + ": " + std::strerror(errno));
}

Fd checked_fd(int fd, const std::string& action) {
  if (fd < 0) throw_errno(action);
  return Fd(fd);
}

bool write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const auto written = ::write(fd, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(written));
    } else if (errno == EAGAIN) {
      pollfd writable{fd, POLLOUT, 0};
      ::poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

bool becomes_writable(int fd, double within_seconds) {
  pollfd writable{fd, POLLOUT, 0};
  return ::poll(&writable, 1, static_cast<int>(within_seconds * 1000)) > 0;
}

bool write_available(int fd, std::string& bytes) {
  std::size_t done = 0;
  bool is_open = true;
  while (done < bytes.size() && becomes_writable(fd, 0)) {
    // A pipe that is writable has room for this much.
    const auto written = ::write(fd, &bytes[done], std::min<std::size_t>(bytes.size() - done, PIPE_BUF));
    if (written < 0) {
      is_open = errno == EAGAIN || errno == EINTR;
      break;
    }
    done += static_cast<std::size_t>(written);
  }
  bytes.erase(0, done);
  return is_open;
}

bool read_available(int fd, const ByteSink& sink, std::size_t limit) {
  std::array<char, 65536> buffer;
  for (std::size_t total = 0; total < limit;) {
    const auto size = ::read(fd, buffer.data(), buffer.size());
    if (size < 0 && errno == EINTR) continue;
    if (size <= 0) return size < 0 && errno == EAGAIN;
    sink({buffer.data(), static_cast<std::size_t>(size)});
    total += static_cast<std::size_t>(size);
  }
  return true;
}

}  // namespace testbay
