// Ordinary GoogleTest tests, which know nothing of testbay.
#include <gtest/gtest.h>

#include <vector>

#include "kernels.cuh"

class DeviceArray {
 public:
  explicit DeviceArray(int count) : count_(count) { cudaMalloc(&data_, count * sizeof(float)); }
  DeviceArray(int count, float value) : DeviceArray(count) {
    cudaMemcpy(data_, std::vector<float>(count, value).data(), count * sizeof(float), cudaMemcpyDefault);
  }
  DeviceArray(const DeviceArray&) = delete;
  ~DeviceArray() { cudaFree(data_); }

  float* data() const { return data_; }
  float last() const {
    float value = -1;
    cudaMemcpy(&value, data_ + count_ - 1, sizeof value, cudaMemcpyDefault);
    return value;
  }

 private:
  float* data_ = nullptr;
  int count_;
};

class Scale : public testing::TestWithParam<int> {};

TEST_P(Scale, Doubles) {
  const DeviceArray values(GetParam(), 3);
  scale<<<GetParam() / 128 + 1, 128>>>(values.data(), GetParam(), 2);
  EXPECT_EQ(values.last(), 6);
}

INSTANTIATE_TEST_SUITE_P(Sizes, Scale, testing::Values(1, 100, 128, 1000));

TEST(Kernels, Reverse) {
  const DeviceArray values(tile_size, 3);
  reverse<<<1, tile_size>>>(values.data());
  EXPECT_EQ(values.last(), 3);
}

TEST(Kernels, Clear) {
  const DeviceArray values(32, 3);
  clear_half_warp<<<1, 32>>>(values.data());
  EXPECT_EQ(values.last(), 0);
}

TEST(Kernels, Copy) {
  const DeviceArray from(32, 3), to(32);
  copy<<<1, 32>>>(from.data(), to.data());
  EXPECT_EQ(to.last(), 3);
}

TEST(Planted, OneTooMany) {
  const DeviceArray values(100, 3);
  scale_one_too_many<<<1, 128>>>(values.data(), 100, 2);
  EXPECT_EQ(values.last(), 6);
}

TEST(Planted, NoBarrier) {
  const DeviceArray values(tile_size, 0);
  reverse_without_barrier<<<1, tile_size>>>(values.data());
  EXPECT_EQ(cudaDeviceSynchronize(), cudaSuccess);
}

TEST(Planted, WrongMask) {
  const DeviceArray values(32, 3);
  clear_with_wrong_mask<<<1, 32>>>(values.data());
  EXPECT_EQ(values.last(), 0);
}

TEST(Planted, NeverCleared) {
  const DeviceArray from(32, 3), to(32);
  copy_by_adding<<<1, 32>>>(from.data(), to.data());
  EXPECT_EQ(cudaDeviceSynchronize(), cudaSuccess);
}
