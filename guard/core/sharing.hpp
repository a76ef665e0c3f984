// Hands descriptors to the user's other processes, in exchange for a ticket that fits into an IPC handle.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>

namespace testbay::guard {

struct SharingTicket {
  std::uint64_t server = 0;
  std::uint64_t key = 0;
};

// Its thread starts with the first offer, and never ends. So it must not be destroyed.
class Sharing {
 public:
  // Takes the descriptor over. Empty if it cannot serve.
  std::optional<SharingTicket> offer(int fd);
  void withdraw(const SharingTicket& ticket);
  // Returns a new descriptor, or -1.
  static int fetch(const SharingTicket& ticket);

 private:
  bool start();
  void serve();

  std::mutex mutex_;
  std::uint64_t server_ = 0;
  int listener_ = -1;
  std::map<std::uint64_t, int> offers_;
};

}  // namespace testbay::guard
