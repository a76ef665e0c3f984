#include "core/sharing.hpp"

#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <thread>

namespace testbay::guard {
namespace {

std::uint64_t random_number() {
  std::uint64_t number = 0;
  while (number == 0) getentropy(&number, sizeof number);
  return number;
}

// `attach` is bind or connect. The name is abstract, so it goes with the process.
int socket_at(std::uint64_t server, int (*attach)(int, const sockaddr*, socklen_t)) {
  sockaddr_un address{AF_UNIX, {}};
  std::snprintf(&address.sun_path[1], sizeof address.sun_path - 1, "testbay-guard-%zx", server);
  const int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
  if (fd < 0 || attach(fd, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) return fd;
  close(fd);
  return -1;
}

// One byte, with room for one descriptor.
struct Parcel {
  char byte = 0;
  iovec data{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr message{nullptr, 0, &data, 1, control.data(), control.size(), 0};

  cmsghdr* header() { return CMSG_FIRSTHDR(&message); }
};

bool is_same_user(int connection) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
}

}  // namespace

std::optional<SharingTicket> Sharing::offer(int fd) {
  const std::lock_guard lock(mutex_);
  if (listener_ < 0 && !start()) {
    close(fd);
    return std::nullopt;
  }
  const SharingTicket ticket{server_, random_number()};
  offers_[ticket.key] = fd;
  return ticket;
}

void Sharing::withdraw(const SharingTicket& ticket) {
  const std::lock_guard lock(mutex_);
  if (const auto offer = offers_.extract(ticket.key)) close(offer.mapped());
}

bool Sharing::start() {
  server_ = random_number();
  listener_ = socket_at(server_, bind);
  if (listener_ < 0) return false;
  listen(listener_, SOMAXCONN);
  // The program's signals are for its own threads.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  std::thread([this] { serve(); }).detach();
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return true;
}

void Sharing::serve() {
  for (int connection = 0; (connection = accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC)) >= 0;
       close(connection)) {
    std::uint64_t key = 0;
    if (!is_same_user(connection) || recv(connection, &key, sizeof key, 0) != sizeof key) continue;
    const std::lock_guard lock(mutex_);
    const auto offer = offers_.find(key);
    if (offer == offers_.end()) continue;
    Parcel parcel;
    cmsghdr* header = parcel.header();
    header->cmsg_len = CMSG_LEN(sizeof(int));
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(header), &offer->second, sizeof(int));
    sendmsg(connection, &parcel.message, MSG_NOSIGNAL);
  }
}

int Sharing::fetch(const SharingTicket& ticket) {
  const int connection = socket_at(ticket.server, connect);
  if (connection < 0) return -1;
  int fd = -1;
  Parcel parcel;
  if (send(connection, &ticket.key, sizeof ticket.key, MSG_NOSIGNAL) > 0 &&
      TEMP_FAILURE_RETRY(recvmsg(connection, &parcel.message, MSG_CMSG_CLOEXEC)) > 0 &&
      parcel.header() != nullptr)
    std::memcpy(&fd, CMSG_DATA(parcel.header()), sizeof fd);
  close(connection);
  return fd;
}

}  // namespace testbay::guard
