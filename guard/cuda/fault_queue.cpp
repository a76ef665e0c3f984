#include "cuda/fault_queue.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <string_view>

namespace testbay::guard::cuda {
namespace {

constexpr unsigned long start_tracker = 56;
constexpr unsigned long enable_events = 58;
constexpr std::uint8_t fatal_fault = 6;
constexpr std::uint8_t read_access = 1;
constexpr std::size_t queue_length = 32;
constexpr std::size_t largest_host_page = 64 * kib;

struct TrackerRequest {
  const void* events;
  std::uint64_t length;
  const void* positions;
  std::array<std::uint32_t, 5> processor;
  int address_space;  // a descriptor of /dev/nvidia-uvm
  // The status comes back in the first. Drivers 550 to 565 read a version from one or the other.
  std::array<std::uint32_t, 4> tail = {1, 1};
};

struct EnableRequest {
  std::uint64_t types = 1U << fatal_fault;
  std::uint32_t status = 1;
};

}  // namespace

struct FaultQueue::Shared {
  struct Event {
    std::uint8_t type;
    std::uint8_t fault_type;
    std::uint8_t access;
    Address address;
    std::array<std::uint64_t, 6> rest;
  };

  std::array<Event, largest_host_page / sizeof(Event)> events;  // so that the next starts a page
  std::array<volatile std::uint32_t, 1024> positions;           // the fourth counts the events
};

void FaultQueue::open() {
  const int tools = ::open("/dev/nvidia-uvm-tools", O_RDWR | O_CLOEXEC);
  if (tools < 0) return;
  void* memory = mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  DIR* descriptors = memory == MAP_FAILED ? nullptr : opendir("/proc/self/fd");
  while (const dirent* entry =
             descriptors == nullptr || shared_ != nullptr ? nullptr : readdir(descriptors)) {
    std::array<char, 32> target{};
    if (readlinkat(dirfd(descriptors), entry->d_name, target.data(), target.size() - 1) < 0 ||
        std::string_view(target.data()) != "/dev/nvidia-uvm")
      continue;
    const auto* positions = static_cast<char*>(memory) + largest_host_page;
    TrackerRequest tracker{memory, queue_length, positions, {}, std::atoi(entry->d_name)};
    EnableRequest enable;
    if (ioctl(tools, start_tracker, &tracker) == 0 && ioctl(tools, enable_events, &enable) == 0 &&
        enable.status == 0)
      shared_ = static_cast<const Shared*>(memory);
  }
  if (descriptors != nullptr) closedir(descriptors);
  if (shared_ == nullptr) close(tools);
}

std::optional<PageFault> FaultQueue::first() const {
  if (shared_ == nullptr || shared_->positions[3] == 0 || shared_->events[0].type != fatal_fault)
    return std::nullopt;
  return PageFault{shared_->events[0].address, shared_->events[0].access != read_access};
}

}  // namespace testbay::guard::cuda
