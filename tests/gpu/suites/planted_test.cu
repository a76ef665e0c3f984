// Planted faults, each followed by clean tests that must not be blamed.
#include <gtest/gtest.h>

#include <functional>
#include <string>
#include <vector>

#include "kernels.cuh"

int* allocate(int count, bool zeroed = true) {
  int* data = nullptr;
  EXPECT_EQ(cudaMalloc(&data, count * sizeof(int)), cudaSuccess);
  if (zeroed) cudaMemset(data, 0, count * sizeof(int));
  return data;
}

void wait() { EXPECT_EQ(cudaDeviceSynchronize(), cudaSuccess); }

void clean(int count) {
  int* data = allocate(count);
  fill<<<1, 128>>>(data, count);
  int last = -1;
  cudaMemcpy(&last, data + count - 1, sizeof last, cudaMemcpyDefault);
  EXPECT_EQ(last, count - 1);
  cudaFree(data);
}

class Case : public testing::Test {
 public:
  explicit Case(std::function<void()> body) : body_(std::move(body)) {}
  void TestBody() override { body_(); }

 private:
  std::function<void()> body_;
};

void add(const std::string& suite, const std::string& name, const std::function<void()>& body) {
  testing::RegisterTest(suite.c_str(), name.c_str(), nullptr, nullptr, __FILE__, __LINE__,
                        [body]() -> Case* { return new Case(body); });
}

void plant(const std::string& name, const std::function<void()>& body) {
  for (int count = 1; count <= 22; ++count) {
    if (count == 12) add("around_" + name, "test_" + name, body);
    add("around_" + name, "test_clean_" + std::to_string(count), [count] { clean(count); });
  }
}

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  plant("outlasts_timeout", [] { spin<<<1, 1>>>(nullptr, 40), wait(); });
  plant("past_the_end", [] { write_at<<<1, 1>>>(allocate(100), 100), wait(); });
  plant("into_a_neighbour", [] {
    int* first = allocate(128);
    allocate(128);
    write_at<<<1, 1>>>(first, 128), wait();
  });
  plant("misaligned", [] { read_misaligned<<<1, 1>>>(allocate(8), 1), wait(); });
  plant("race", [] { race<<<1, 128>>>(allocate(128), 127), wait(); });
  plant("bad_barrier", [] { bad_barrier<<<1, 32>>>(allocate(32), 17), wait(); });
  plant("uninitialised_read", [] { read_at<<<1, 1>>>(allocate(8, false), 3), wait(); });
  plant("device_assert", [] { check_negative<<<1, 1>>>(nullptr, 1), wait(); });
  plant("never_waits", [] { write_at<<<1, 1>>>(allocate(100), 1 << 30); });
  plant("never_waits_for_race", [] { race<<<1, 128>>>(allocate(128), 127); });
  return RUN_ALL_TESTS();
}
