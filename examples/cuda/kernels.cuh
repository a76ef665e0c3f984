// Four small kernels, each with a faulty twin. The faults rarely change a result, so tests miss them.
#pragma once

constexpr int tile_size = 128;

__global__ void scale(float* values, int count, float factor) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) values[i] *= factor;
}

__global__ void scale_one_too_many(float* values, int count, float factor) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i <= count) values[i] *= factor;  // planted: memcheck
}

__global__ void reverse(float* values) {
  __shared__ float tile[tile_size];
  tile[threadIdx.x] = values[threadIdx.x];
  __syncthreads();
  values[threadIdx.x] = tile[tile_size - 1 - threadIdx.x];
}

__global__ void reverse_without_barrier(float* values) {
  __shared__ float tile[tile_size];
  tile[threadIdx.x] = values[threadIdx.x];  // planted: racecheck
  values[threadIdx.x] = tile[tile_size - 1 - threadIdx.x];
}

__global__ void clear_half_warp(float* values) {
  if (threadIdx.x < 16) __syncwarp(0xffff);
  values[threadIdx.x] = 0;
}

__global__ void clear_with_wrong_mask(float* values) {
  if (threadIdx.x < 17) __syncwarp(0xffff);  // planted: synccheck
  values[threadIdx.x] = 0;
}

__global__ void copy(const float* from, float* to) { to[threadIdx.x] = from[threadIdx.x]; }

__global__ void copy_by_adding(const float* from, float* to) {
  to[threadIdx.x] += from[threadIdx.x];  // planted: initcheck
}
