// The kernels. Each block leaves its sums in the host's memory, and the host adds those up.
#include <cub/block/block_reduce.cuh>

#include "device_scan.hpp"

namespace testbay::compare {

struct AddSums {
  __device__ Sums operator()(Sums sums, const Sums& more) const {
    sums.add(more);
    return sums;
  }
};

template <Pass pass, bool in_groups>
__device__ void scan(const DeviceJob& job) {
  const std::int64_t thread = std::int64_t{blockIdx.x} * threads_per_block + threadIdx.x;
  const std::int64_t threads = std::int64_t{gridDim.x} * threads_per_block;
  const Sums own =
      in_groups ? scan_in_groups<pass>(job, thread, threads) : scan_singly<pass>(job, thread, threads);
  using Reduction = cub::BlockReduce<Sums, threads_per_block>;
  __shared__ typename Reduction::TempStorage storage;
  const Sums all = Reduction(storage).Reduce(own, AddSums());
  if (threadIdx.x == 0) job.results[blockIdx.x] = all;
}

#define TESTBAY_KERNEL(name, pass, in_groups)                                           \
  extern "C" __global__ void __launch_bounds__(threads_per_block, blocks_per_processor) \
      name(const __grid_constant__ DeviceJob job) {                                     \
    scan<Pass::pass, in_groups>(job);                                                   \
  }
#define TESTBAY_KERNELS(pass)                            \
  TESTBAY_KERNEL(testbay_##pass##_in_groups, pass, true) \
  TESTBAY_KERNEL(testbay_##pass##_singly, pass, false)

TESTBAY_KERNELS(close)
TESTBAY_KERNELS(ulps)
TESTBAY_KERNELS(size)
TESTBAY_KERNELS(relative)
TESTBAY_KERNELS(similar)

}  // namespace testbay::compare
