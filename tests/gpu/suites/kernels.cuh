// A correct kernel, and one for each kind of fault. `fault: NAME` marks the line that must be blamed.
#ifndef __CUDACC_RTC__
#include <cassert>
#endif

extern "C" {

__global__ void fill(int* out, int count) {
  __shared__ int tile[128];
  tile[threadIdx.x] = threadIdx.x;
  __syncthreads();
  if (threadIdx.x < count) out[threadIdx.x] = 127 - tile[127 - threadIdx.x];
}

__global__ void write_at(int* out, int index) {
  out[index] = 1;  // fault: write_at
}

__global__ void read_misaligned(int* out, int offset) {
  *out = *reinterpret_cast<volatile int*>(reinterpret_cast<char*>(out) + offset);  // fault: read_misaligned
}

__global__ void race(int* out, int last) {
  __shared__ int tile[128];
  tile[threadIdx.x] = threadIdx.x;  // fault: race
  out[threadIdx.x] = tile[last - threadIdx.x];
}

__global__ void bad_barrier(int* out, int arriving) {
  if (threadIdx.x < arriving) __syncwarp(0xffff);  // fault: bad_barrier
  out[threadIdx.x] = 1;
}

__global__ void read_at(int* values, int index) {
  values[0] = values[index];  // fault: read_at
}

__global__ void check_negative(int* /*out*/, int value) {
  assert(value < 0);  // fault: check_negative
}

// Ends by itself, so that it cannot hold the GPU if nothing stops it.
__global__ void spin(int* /*out*/, int seconds) {
  unsigned long long start = 0;
  unsigned long long now = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
  do {
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  } while (now - start < seconds * 1000000000ULL);
}
}
