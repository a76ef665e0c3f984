// Launches the kernels and copies from an NVIDIA GPU, through the driver alone: no CUDA runtime is linked.
#include <dlfcn.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <stdexcept>

#include "device_scan.hpp"
#include "drivers.hpp"

namespace testbay::compare {
namespace {

// From cuda.h.
constexpr int pointer_context = 1;
constexpr int pointer_device = 9;
constexpr int processor_count = 16;
constexpr unsigned mapped_to_device = 2;

void* cuda_symbol(const char* name) {
  static void* const library = ::dlopen("libcuda.so.1", RTLD_NOW);
  if (library == nullptr)
    throw std::runtime_error("a tensor is in CUDA's memory, but libcuda.so.1 cannot be loaded");
  return ::dlsym(library, name);
}

constexpr int not_in_driver = -1;

// Each argument must have the size that the driver's function takes.
template <class... Arguments>
int attempt(const char* name, Arguments... arguments) {
  auto* function = reinterpret_cast<int (*)(Arguments...)>(cuda_symbol(name));
  return function == nullptr ? not_in_driver : function(arguments...);
}

template <class... Arguments>
void call(const char* name, Arguments... arguments) {
  const int status = attempt(name, arguments...);
  if (status == 0) return;
  const char* error = nullptr;
  attempt("cuGetErrorName", status, &error);
  throw std::runtime_error(std::string(name) + " failed with " +
                           (error != nullptr ? error : std::to_string(status)) +
                           "; an earlier kernel may be the cause");
}

void* context_of(const void* data) {
  void* context = nullptr;
  int device = 0;
  if (attempt("cuPointerGetAttribute", &device, pointer_device, data) != 0)
    throw std::runtime_error(
        "a tensor is said to be in CUDA's memory, but CUDA does not know its address, or has failed");
  attempt("cuPointerGetAttribute", &context, pointer_context, data);
  if (context != nullptr) return context;
  // Memory from a pool belongs to no context. Its owner keeps the primary one alive.
  call("cuDevicePrimaryCtxRetain", &context, device);
  call("cuDevicePrimaryCtxRelease_v2", device);
  return context;
}

class InContext {
 public:
  explicit InContext(void* context) { call("cuCtxPushCurrent_v2", context); }
  InContext(const InContext&) = delete;
  InContext& operator=(const InContext&) = delete;
  ~InContext() { pop_(nullptr); }

 private:
  int (*pop_)(void**) = reinterpret_cast<int (*)(void**)>(cuda_symbol("cuCtxPopCurrent_v2"));
};

// What is kept for the life of a context, and goes with it.
struct Station {
  std::once_flag loaded;
  std::mutex in_use;
  void* module = nullptr;  // null if the driver or the card cannot run the kernels
  int blocks = 0;
  Sums* results = nullptr;
  Sums* results_on_device = nullptr;

  void load() {
    if (attempt("cuModuleLoadData", &module, kernel_image().data()) != 0) {
      module = nullptr;
      return;
    }
    int device = 0;
    call("cuCtxGetDevice", &device);
    call("cuDeviceGetAttribute", &blocks, processor_count, device);
    blocks *= blocks_per_processor;
    call("cuMemHostAlloc", &results, blocks * sizeof(Sums), mapped_to_device);
    call("cuMemHostGetDevicePointer_v2", &results_on_device, results, 0U);
  }
};

// By id, since a context that is reset keeps its address. Null before CUDA 12, which has no ids.
Station* station_of(void* context) {
  static std::mutex mutex;
  static std::map<unsigned long long, Station> stations;
  unsigned long long id = 0;
  if (attempt("cuCtxGetId", context, &id) != 0) return nullptr;
  const std::lock_guard lock(mutex);
  return &stations[id];
}

bool is_aligned(const Side& side, int bytes) {
  return reinterpret_cast<std::uintptr_t>(side.data) % std::max(bytes, 1) == 0;
}

}  // namespace

std::optional<Sums> scan_on_cuda(const Pair& pair, const Terms& terms) {
  const auto axes = pair.merged_axes();
  const auto& [reference, actual] = pair.sides;
  const auto is_readable = [](const Side& side) {
    const int parts = side.type == Type::complex64 || side.type == Type::complex128 ? 2 : 1;
    return side.memory == Memory::cuda && is_aligned(side, info_of(side.type).bits / 8 / parts);
  };
  if (kernel_image().empty() || axes.size() > most_device_axes || !is_readable(reference) ||
      !is_readable(actual))
    return std::nullopt;
  void* const context = context_of(actual.data);
  if (context_of(reference.data) != context) return std::nullopt;
  const InContext current(context);
  Station* const station = station_of(context);
  if (station != nullptr) std::call_once(station->loaded, [&] { station->load(); });
  if (station == nullptr || station->module == nullptr) return std::nullopt;

  DeviceJob job{terms,
                {reference.data, actual.data},
                {reference.type, actual.type},
                {info_of(reference.type).bits, info_of(actual.type).bits},
                static_cast<int>(axes.size()),
                {},
                {},
                pair.count(),
                pair.width_for(terms) == Width::single,
                station->results_on_device};
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    job.extents[axis] = axes[axis].extent;
    std::copy_n(axes[axis].strides.begin(), 2, job.strides[axis]);
  }
  const auto groups_well = [&](std::size_t i) {
    return can_group(pair.sides[i].type) && is_aligned(pair.sides[i], 16) && axes[0].strides[i] == 1;
  };
  const bool in_groups = job.fits_float && axes.size() == 1 && groups_well(0) && groups_well(1);
  constexpr std::array passes = {"close", "ulps", "size", "relative", "similar"};
  const auto name = std::string("testbay_") + passes.at(static_cast<std::size_t>(terms.pass)) +
                    (in_groups ? "_in_groups" : "_singly");
  const auto blocks = static_cast<unsigned>(std::min<std::int64_t>(
      station->blocks, job.count / (in_groups ? group_length : 1) / threads_per_block + 1));

  void* kernel = nullptr;
  std::array<void*, 1> arguments = {&job};
  call("cuModuleGetFunction", &kernel, station->module, name.c_str());
  if (reference.stream != actual.stream) call("cuStreamSynchronize", reference.stream);
  const std::lock_guard lock(station->in_use);
  call("cuLaunchKernel", kernel, blocks, 1U, 1U, unsigned{threads_per_block}, 1U, 1U, 0U, actual.stream,
       arguments.data(), static_cast<void**>(nullptr));
  call("cuStreamSynchronize", actual.stream);
  Sums sums;
  for (unsigned block = 0; block < blocks; ++block) sums.add(station->results[block]);
  return sums;
}

void copy_from_cuda(const Side& side, std::int64_t first_byte, std::size_t bytes, void* into) {
  const InContext current(context_of(side.data));
  call("cuMemcpyDtoHAsync_v2", into, static_cast<const char*>(side.data) + first_byte, bytes, side.stream);
  call("cuStreamSynchronize", side.stream);
}

}  // namespace testbay::compare
