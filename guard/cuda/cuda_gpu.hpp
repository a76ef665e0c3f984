// The core's Gpu for one CUDA context, made of the driver's virtual memory functions and sweep.ptx.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "core/log.hpp"
#include "core/sharing.hpp"
#include "cuda/contexts.hpp"
#include "cuda/driver.hpp"

namespace testbay::guard::cuda {

// Its streams, events and kernel are never destroyed, since it is itself destroyed only after its context.
class CudaGpu : public Gpu {
 public:
  // Null if the GPU or the driver cannot map memory.
  static std::unique_ptr<CudaGpu> open(Handle context, Contexts& contexts, Sharing& sharing, const Log& log);

  CudaGpu(Handle context, Contexts& contexts, Sharing& sharing, const Log& log)
      : context_(context), contexts_(contexts), sharing_(sharing), log_(log) {}

  std::uint64_t page_size() const override { return page_size_; }
  std::uint64_t total_memory() const override { return total_memory_; }
  Address reserve(std::uint64_t bytes) override;
  void unreserve(Address start, std::uint64_t bytes) override;
  bool map(Address start, std::uint64_t bytes) override;
  void unmap(Address start, std::uint64_t bytes) override;
  void fill(Address start, std::uint64_t bytes, std::uint16_t pattern, bool waits) override;
  void sweep(unsigned ticket, std::span<const Sweep> sweeps) override;
  bool has_ended(unsigned ticket) override;
  void wait_for(unsigned ticket) override;
  bool order_after(unsigned ticket) override;
  Damage damage(unsigned ticket, std::size_t sweep) const override;
  void wait_for_fills() override;
  bool read(Address start, std::span<std::uint32_t> words) override;

  // Lets another GPU use the present mappings. Later ones follow `Contexts::peers_of`.
  void admit(int device);
  // With which another process can map the same memory.
  std::optional<SharingTicket> share(Address mapping);

 private:
  struct Mapping {
    std::uint64_t handle = 0;
    std::uint64_t bytes = 0;
    std::optional<SharingTicket> ticket = {};
  };

  bool prepare();
  void order_sweeps_after(Handle context);
  bool order_program_after(Handle event);
  template <Name name, class... Args>
  void must(Args... args);

  Handle context_;
  Contexts& contexts_;
  Sharing& sharing_;
  const Log& log_;
  AllocationProperties properties_;
  std::size_t page_size_ = 0;
  std::size_t total_memory_ = 0;
  bool orders_on_gpu_ = false;
  bool has_failed_ = false;

  Handle kernel_ = nullptr;
  // Fills have their own, since a sweep waits for the program's work.
  Handle sweep_stream_ = nullptr;
  Handle fill_stream_ = nullptr;
  Handle filled_ = nullptr;
  std::array<Handle, most_tickets> swept_{};
  Damage* damage_ = nullptr;  // pinned, with a row for each ticket

  std::mutex mutex_;  // for the mappings; the Checker's lock covers the rest
  std::map<Address, Mapping> mappings_;
};

}  // namespace testbay::guard::cuda
