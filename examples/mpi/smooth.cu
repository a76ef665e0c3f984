#include "smooth.hpp"

constexpr unsigned block = 32;

// It lacks a bounds check, which matters only to a rank whose cells do not fill its last block.
__global__ void smooth_kernel(const float* cells, float* out) {
  const unsigned i = blockIdx.x * block + threadIdx.x;
  out[i] = (cells[i] + cells[i + 1] + cells[i + 2]) / 3;  // the planted fault
}

std::vector<float> smooth(const std::vector<float>& cells) {
  std::vector<float> out(cells.size() - 2);
  float* on_gpu = nullptr;
  float* out_on_gpu = nullptr;
  cudaMalloc(&on_gpu, cells.size() * sizeof(float));
  cudaMalloc(&out_on_gpu, out.size() * sizeof(float));
  cudaMemcpy(on_gpu, cells.data(), cells.size() * sizeof(float), cudaMemcpyHostToDevice);
  smooth_kernel<<<(out.size() + block - 1) / block, block>>>(on_gpu, out_on_gpu);
  cudaMemcpy(out.data(), out_on_gpu, out.size() * sizeof(float), cudaMemcpyDeviceToHost);
  cudaFree(on_gpu);
  cudaFree(out_on_gpu);
  return out;
}
