// Each test of Fault has one fault of GPU memory. Those of Correct use the API in ways that guard must not
// break.
#include <cuda.h>
#include <gtest/gtest.h>

#include <cmath>
#include <cstdlib>
#include <thread>
#include <vector>

__global__ void write_at(float* data, long index) { data[index] = 1; }  // fault: write_at

__global__ void read_at(const float* data, long index, float* out) { *out = data[index]; }  // fault: read_at

__global__ void add_one(float* data) { data[threadIdx.x] += 1; }  // fault: add_one

__global__ void fill(float* data, int count, float value) {
  const int index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index < count) data[index] = value;
}

__global__ void copy_late(const float* from, float* to) {
  for (const long start = clock64(); clock64() - start < 100'000'000;) {
  }
  *to = *from;
}

#define OK(call) ASSERT_EQ(static_cast<int>(call), 0)

float* floats(size_t count) {
  float* data = nullptr;
  EXPECT_EQ(cudaMalloc(&data, count * sizeof(float)), cudaSuccess);  // made: floats
  return data;
}

float first(const float* data) {
  float value = 0;
  EXPECT_EQ(cudaMemcpy(&value, data, sizeof value, cudaMemcpyDefault), cudaSuccess);
  return value;
}

void use(float* data, int count, cudaStream_t stream = nullptr) {
  fill<<<(count + 255) / 256, 256, 0, stream>>>(data, count, 2);
  OK(cudaStreamSynchronize(stream));
  EXPECT_EQ(first(data + count - 1), 2);
}

TEST(Fault, write_past_the_end) { write_at<<<1, 1>>>(floats(100), 100); }
TEST(Fault, read_past_the_end) { read_at<<<1, 1>>>(floats(100), 100, floats(1)); }
TEST(Fault, wild_index) { write_at<<<1, 1>>>(floats(100), -(1L << 31)); }
TEST(Fault, before_the_start) { write_at<<<1, 1>>>(floats(100), -1); }
TEST(Fault, into_the_slack) { write_at<<<1, 1>>>(floats(101), 101); }

TEST(Fault, after_free) {
  float *data = floats(100), *out = floats(1);
  cudaFree(data);
  read_at<<<1, 1>>>(data, 0, out);
}

TEST(Fault, double_free) {
  float* data = floats(100);
  cudaFree(data);
  cudaFree(data);
  cudaGetLastError();
}

TEST(Fault, long_copy) {
  std::vector<float> host(101);
  cudaMemcpy(floats(100), host.data(), 404, cudaMemcpyHostToDevice);
  cudaGetLastError();
}

TEST(Fault, fresh_memory) {
  float* sum = floats(100);
  add_one<<<1, 100>>>(sum);
  EXPECT_EQ(first(sum), 1);
}

TEST(Fault, stream_ordered) {
  float* data = nullptr;
  cudaMallocAsync(&data, 400, nullptr);
  write_at<<<1, 1>>>(data, 100);
}

TEST(Fault, pitched) {
  float* data = nullptr;
  size_t pitch = 0;
  cudaMallocPitch(&data, &pitch, 400, 3);
  write_at<<<1, 1>>>(data, 3 * pitch / sizeof(float));
}

TEST(Correct, every_size) {
  for (int count = 1; count < 1 << 28; count += 1 + count / 4) {
    float* data = floats(count);
    use(data, count);
    OK(cudaFree(data));
  }
}

// Were the fills and sweeps not ordered before the program's work, they would overwrite it.
TEST(Correct, new_streams_and_copies_see_no_late_poison) {
  float *from = floats(1), *to = floats(1);
  copy_late<<<1, 1>>>(from, to);
  std::vector<float*> kept;
  for (int i = 0; i < 600; ++i) {
    const float value = i;
    cudaStream_t stream = nullptr;
    OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    float* data = floats(4);
    if (i % 2 == 0) fill<<<1, 4, 0, stream>>>(data, 4, value);
    if (i % 2 == 1) OK(cudaMemcpyAsync(data, &value, 4, cudaMemcpyHostToDevice, stream));
    OK(cudaStreamDestroy(stream));
    i % 5 == 0 ? kept.push_back(data) : static_cast<void>(cudaFree(data));
  }
  OK(cudaDeviceSynchronize());
  for (size_t i = 0; i < kept.size(); ++i) EXPECT_EQ(first(kept[i]), 5 * i);
}

TEST(Correct, freed_while_another_stream_reads_it) {
  cudaStream_t stream = nullptr;
  OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  float *from = floats(1), *to = floats(1);
  use(from, 1);
  copy_late<<<1, 1, 0, stream>>>(from, to);
  OK(cudaFree(from));
  for (int i = 0; i < 100; ++i) OK(cudaFree(floats(1)));
  OK(cudaStreamSynchronize(stream));
  EXPECT_EQ(first(to), 2);
}

TEST(Correct, pitched_and_stream_ordered) {
  float* data = nullptr;
  size_t pitch = 0;
  std::vector<float> host(300);
  OK(cudaMallocPitch(&data, &pitch, 400, 3));
  OK(cudaMemset2D(data, pitch, 0, 400, 3));
  OK(cudaMemcpy2D(host.data(), 400, data, pitch, 400, 3, cudaMemcpyDeviceToHost));
  OK(cudaFreeAsync(data, nullptr));
  OK(cudaMallocAsync(&data, 400, cudaStreamPerThread));
  use(data, 100, cudaStreamPerThread);
  OK(cudaFree(data));
}

TEST(Correct, managed_pinned_and_mapped) {
  float *managed = nullptr, *pinned = nullptr;
  OK(cudaMallocManaged(&managed, 400));
  OK(cudaMallocHost(&pinned, 400));
  const size_t page = 2 << 20;
  CUmemAllocationProp properties{
      CU_MEM_ALLOCATION_TYPE_PINNED, CU_MEM_HANDLE_TYPE_NONE, {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
  const CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CUmemGenericAllocationHandle memory = 0;
  CUdeviceptr mapped = 0;
  OK(cuMemCreate(&memory, page, &properties, 0));
  OK(cuMemAddressReserve(&mapped, page, 0, 0, 0));
  OK(cuMemMap(mapped, page, 0, memory, 0));
  OK(cuMemSetAccess(mapped, page, &access, 1));
  for (float* data : {managed, pinned, reinterpret_cast<float*>(mapped)}) use(data, 100);
  OK(cudaFree(managed));
  OK(cudaFreeHost(pinned));
}

TEST(Correct, the_driver_describes_the_allocation) {
  float* data = floats(100);
  CUdeviceptr start = 0;
  size_t size = 0;
  cudaPointerAttributes attributes{};
  OK(cuMemGetAddressRange(&start, &size, reinterpret_cast<CUdeviceptr>(data + 5)));
  OK(cudaPointerGetAttributes(&attributes, data));
  EXPECT_EQ(start, reinterpret_cast<CUdeviceptr>(data));
  EXPECT_EQ(size, 400);
  EXPECT_EQ(attributes.type, cudaMemoryTypeDevice);
}

TEST(Correct, a_graph_that_allocates) {
  cudaStream_t stream = nullptr;
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t instance = nullptr;
  float *out = floats(1), *temporary = nullptr;
  OK(cudaStreamCreate(&stream));
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  OK(cudaMallocAsync(&temporary, 4, stream));
  fill<<<1, 1, 0, stream>>>(temporary, 1, 3);
  read_at<<<1, 1, 0, stream>>>(temporary, 0, out);
  OK(cudaFreeAsync(temporary, stream));
  OK(cudaStreamEndCapture(stream, &graph));
  OK(cudaGraphInstantiate(&instance, graph, 0));
  OK(cudaGraphLaunch(instance, stream));
  OK(cudaStreamSynchronize(stream));
  EXPECT_EQ(first(out), 3);
}

TEST(Correct, threads) {
  std::vector<std::thread> threads;
  for (int i = 0; i < 8; ++i) {
    threads.emplace_back([] {
      for (int count = 1; count < 200; ++count) {
        float* data = floats(count);
        use(data, count, cudaStreamPerThread);
        OK(cudaFree(data));
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
}

TEST(Correct, a_reset_frees_everything) {
  for (int i = 0; i < 2; ++i) {
    use(floats(100), 100);
    OK(cudaDeviceReset());
  }
}
