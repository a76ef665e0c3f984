#include "os/sockets.hpp"

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstddef>
#include <set>

namespace testbay {
namespace {

// Binds to an address that the kernel completes, and reads the whole address back.
template <class Address>
Fd bind_any(int family, Address& address, socklen_t& size) {
  Fd fd = checked_fd(::socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "create a socket");
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  if (::bind(fd.get(), generic, size) != 0) throw_errno("bind a socket on this machine");
  size = sizeof address;
  ::getsockname(fd.get(), generic, &size);
  return fd;
}

LoopbackListener bind_tcp(in_addr_t host) {
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_addr.s_addr = htonl(host);
  socklen_t size = sizeof address;
  Fd fd = bind_any(AF_INET, address, size);
  return {std::move(fd), ntohs(address.sin_port)};
}

void start_listening(const Fd& fd) {
  if (::listen(fd.get(), SOMAXCONN) != 0) throw_errno("listen on a socket");
}

}  // namespace

LocalListener listen_locally() {
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  socklen_t size = sizeof address.sun_family;
  Fd fd = bind_any(AF_UNIX, address, size);
  start_listening(fd);
  return {std::move(fd), std::string(&address.sun_path[1], size - offsetof(sockaddr_un, sun_path) - 1)};
}

LoopbackListener listen_on_loopback() {
  auto listener = bind_tcp(INADDR_LOOPBACK);
  start_listening(listener.fd);
  return listener;
}

Fd accept_connection(int listener) {
  return Fd(::accept4(listener, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
}

std::optional<pid_t> peer_pid(int connection) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (::getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return std::nullopt;
  return peer.uid == ::geteuid() ? std::optional(peer.pid) : std::nullopt;
}

int free_port() {
  static std::set<int> handed_out;
  if (handed_out.size() > 4096) handed_out.clear();
  int port = 0;
  for (int tries = 0; tries < 100; ++tries) {
    port = bind_tcp(INADDR_ANY).port;
    if (handed_out.insert(port).second) break;
  }
  return port;
}

}  // namespace testbay
