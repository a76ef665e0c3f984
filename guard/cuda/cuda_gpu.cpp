#include "cuda/cuda_gpu.hpp"

#include <algorithm>
#include <cstdlib>
#include <string>
#include <utility>

namespace testbay::guard::cuda {

extern const char* const sweep_ptx;

namespace {

constexpr unsigned non_blocking_stream = 1;
constexpr unsigned event_without_timing = 2;
constexpr unsigned mapped_host_memory = 2;
constexpr unsigned threads_per_block = 256;
constexpr std::uint64_t bytes_per_block = 128 * kib;
constexpr std::uint64_t most_blocks = 1024;

bool has(int device, int attribute) {
  int value = 0;
  return call<"cuDeviceGetAttribute">(&value, attribute, device) == status::ok && value != 0;
}

}  // namespace

// Without this call, a fault could go unseen. But once the context is dead or gone, there is nothing to see.
template <Name name, class... Args>
void CudaGpu::must(Args... args) {
  const Status error = call<name>(args...);
  if (error == status::ok || error == status::deinitialized || error == status::context_is_destroyed ||
      status::kills_context(error) || std::exchange(has_failed_, true))
    return;
  log_.error(std::string("guard's own call of ") + name.text + " failed with CUDA error " +
             std::to_string(error));
}

std::unique_ptr<CudaGpu> CudaGpu::open(Handle context, Contexts& contexts, Sharing& sharing, const Log& log) {
  auto gpu = std::make_unique<CudaGpu>(context, contexts, sharing, log);
  return gpu->prepare() ? std::move(gpu) : nullptr;
}

bool CudaGpu::prepare() {
  const InContext scope(context_);
  int& device = properties_.location.id;
  if (call<"cuCtxGetDevice">(&device) != status::ok || !has(device, attribute::maps_memory)) return false;
  if (has(device, attribute::exports_descriptors)) properties_.handle_types = descriptor_handle;
  properties_.is_for_rdma = has(device, attribute::maps_for_rdma) ? 1 : 0;
  // A network card, which ranks use, does not wait for the context's work.
  orders_on_gpu_ = function<"cuCtxWaitEvent">() != nullptr && std::getenv("TESTBAY_RANKS") == nullptr;

  Handle module = nullptr;
  must<"cuMemGetAllocationGranularity">(&page_size_, &properties_, 0);
  must<"cuDeviceTotalMem_v2">(&total_memory_, device);
  must<"cuModuleLoadData">(&module, sweep_ptx);
  must<"cuModuleGetFunction">(&kernel_, module, "testbay_guard_sweep");
  must<"cuStreamCreate">(&sweep_stream_, non_blocking_stream);
  must<"cuStreamCreate">(&fill_stream_, non_blocking_stream);
  must<"cuEventCreate">(&filled_, event_without_timing);
  for (Handle& event : swept_) must<"cuEventCreate">(&event, event_without_timing);
  must<"cuMemHostAlloc">(&damage_, most_tickets * most_sweeps * sizeof(Damage), mapped_host_memory);
  return !has_failed_ && damage_ != nullptr;
}

Address CudaGpu::reserve(std::uint64_t bytes) {
  Address start = 0;
  return call<"cuMemAddressReserve">(&start, bytes, std::size_t{0}, Address{0}, 0ULL) == status::ok ? start
                                                                                                    : 0;
}

void CudaGpu::unreserve(Address start, std::uint64_t bytes) { call<"cuMemAddressFree">(start, bytes); }

bool CudaGpu::map(Address start, std::uint64_t bytes) {
  const InContext scope(context_);
  std::vector<AccessRights> rights = {{properties_.location}};
  for (const int peer : contexts_.peers_of(context_)) rights.push_back({{on_device, peer}});
  Mapping mapping{.bytes = bytes};
  if (call<"cuMemCreate">(&mapping.handle, bytes, &properties_, 0ULL) != status::ok) return false;
  if (call<"cuMemMap">(start, bytes, std::size_t{0}, mapping.handle, 0ULL) == status::ok) {
    if (call<"cuMemSetAccess">(start, bytes, rights.data(), rights.size()) == status::ok) {
      const std::lock_guard lock(mutex_);
      mappings_[start] = mapping;
      return true;
    }
    call<"cuMemUnmap">(start, bytes);
  }
  call<"cuMemRelease">(mapping.handle);
  return false;
}

void CudaGpu::unmap(Address start, std::uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  const Mapping mapping = mappings_.extract(start).mapped();
  if (mapping.ticket) sharing_.withdraw(*mapping.ticket);
  call<"cuMemUnmap">(start, bytes);
  call<"cuMemRelease">(mapping.handle);
}

void CudaGpu::fill(Address start, std::uint64_t bytes, std::uint16_t pattern, bool waits) {
  const InContext scope(context_);
  const auto byte = static_cast<unsigned char>(pattern);
  if (pattern == 0) must<"cuMemsetD8Async">(start, byte, bytes, fill_stream_);
  if (pattern != 0) must<"cuMemsetD32Async">(start, pattern * 0x10001U, bytes / 4, fill_stream_);
  must<"cuEventRecord">(filled_, fill_stream_);
  if (waits || !order_program_after(filled_)) must<"cuEventSynchronize">(filled_);
}

void CudaGpu::wait_for_fills() {
  const InContext scope(context_);
  must<"cuEventSynchronize">(filled_);
}

bool CudaGpu::order_program_after(Handle event) {
  if (!orders_on_gpu_ || contexts_.all().size() > 1) return false;
  must<"cuCtxWaitEvent">(context_, event);
  return true;
}

void CudaGpu::order_sweeps_after(Handle context) {
  Handle& fence = contexts_.fence_of(context);
  {
    const InContext scope(context);
    if (function<"cuCtxRecordEvent">() == nullptr) return must<"cuCtxSynchronize">();  // before CUDA 12.5
    if (fence == nullptr) must<"cuEventCreate">(&fence, event_without_timing);
    must<"cuCtxRecordEvent">(context, fence);
  }
  must<"cuStreamWaitEvent">(sweep_stream_, fence, 0U);
}

void CudaGpu::sweep(unsigned ticket, std::span<const Sweep> sweeps) {
  const InContext scope(context_);
  for (Handle context : contexts_.all()) order_sweeps_after(context);
  std::array<Sweep, most_sweeps> all{};
  std::ranges::copy(sweeps, all.begin());
  Damage* row = damage_ + ticket * most_sweeps;
  std::fill_n(row, sweeps.size(), Damage{});
  const std::uint64_t longest = std::ranges::max(sweeps, {}, &Sweep::bytes).bytes;
  const auto blocks = static_cast<unsigned>(std::min(longest / bytes_per_block + 1, most_blocks));
  std::array<void*, 2> arguments = {static_cast<void*>(&row), &all};
  must<"cuLaunchKernel">(kernel_, blocks, static_cast<unsigned>(sweeps.size()), 1U, threads_per_block, 1U, 1U,
                         0U, sweep_stream_, arguments.data(), Handle{});
  must<"cuEventRecord">(swept_.at(ticket), sweep_stream_);
}

bool CudaGpu::has_ended(unsigned ticket) {
  const Relaxed scope;
  return call<"cuEventQuery">(swept_.at(ticket)) != status::not_ready;
}

void CudaGpu::wait_for(unsigned ticket) {
  const Relaxed scope;
  call<"cuEventSynchronize">(swept_.at(ticket));
}

bool CudaGpu::order_after(unsigned ticket) { return order_program_after(swept_.at(ticket)); }

Damage CudaGpu::damage(unsigned ticket, std::size_t sweep) const {
  return damage_[ticket * most_sweeps + sweep];
}

bool CudaGpu::read(Address start, std::span<std::uint32_t> words) {
  const InContext scope(context_);
  return call<"cuCtxSynchronize">() == status::ok &&
         call<"cuMemcpyDtoH_v2">(words.data(), start, words.size_bytes()) == status::ok;
}

void CudaGpu::admit(int device) {
  const std::lock_guard lock(mutex_);
  const AccessRights rights{{on_device, device}};
  for (const auto& [start, mapping] : mappings_)
    must<"cuMemSetAccess">(start, mapping.bytes, &rights, std::size_t{1});
}

std::optional<SharingTicket> CudaGpu::share(Address mapping) {
  const std::lock_guard lock(mutex_);
  Mapping& shared = mappings_.at(mapping);
  int fd = -1;
  if (!shared.ticket &&
      call<"cuMemExportToShareableHandle">(&fd, shared.handle, descriptor_handle, 0ULL) == status::ok)
    shared.ticket = sharing_.offer(fd);
  return shared.ticket;
}

}  // namespace testbay::guard::cuda
