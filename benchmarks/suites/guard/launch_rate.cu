// For each line "BLOCKS SECONDS" of its input, launches such a grid for that long, and prints the launches
// per second.
#include <chrono>
#include <iostream>

constexpr int threads = 256;
constexpr int most_blocks = 4096;

__global__ void reverse(float* data) {
  __shared__ float tile[threads];
  float* own = data + blockIdx.x * threads + threadIdx.x;
  tile[threadIdx.x] = *own;
  __syncthreads();
  *own = tile[threads - 1 - threadIdx.x];
}

int main() {
  float* data = nullptr;
  cudaMalloc(&data, most_blocks * threads * sizeof(float));
  cudaMemset(data, 0, most_blocks * threads * sizeof(float));
  int blocks = 0;
  for (double seconds = 0; std::cin >> blocks >> seconds;) {
    const auto start = std::chrono::steady_clock::now();
    std::chrono::duration<double> taken{};
    int launches = 0;
    do {
      reverse<<<blocks, threads>>>(data);
      if (cudaDeviceSynchronize() != cudaSuccess) return 1;
      ++launches;
      taken = std::chrono::steady_clock::now() - start;
    } while (taken.count() < seconds);
    std::cout << launches / taken.count() << std::endl;
  }
}
