// The sockets over which workers report. None can be reached from another machine.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "os/fd.hpp"

namespace testbay {

// A socket in the abstract namespace, which leaves no file and suits a TMPDIR of any length.
struct LocalListener {
  Fd fd;
  std::string name;
};
LocalListener listen_locally();

struct LoopbackListener {
  Fd fd;
  int port = 0;
};
LoopbackListener listen_on_loopback();

// A non-blocking connection, or an empty descriptor if none is waiting.
Fd accept_connection(int listener);

// The process at the other end of a local connection, if it belongs to this user.
std::optional<pid_t> peer_pid(int connection);

// A TCP port that is free now, and that this process has not handed out recently.
int free_port();

}  // namespace testbay
