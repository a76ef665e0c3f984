// An ordinary GoogleTest program with MPI. It knows nothing of testbay.
#include <gtest/gtest.h>
#include <mpi.h>

#include <numeric>

#include "smooth.hpp"

namespace {

// Smooths a ramp of which each rank has 64 cells, and the last one `extra` more. A ramp must stay as it is.
void smooth_a_ramp(int extra) {
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const int left = rank > 0 ? rank - 1 : MPI_PROC_NULL;
  const int right = rank + 1 < ranks ? rank + 1 : MPI_PROC_NULL;
  const int count = 64 + (right == MPI_PROC_NULL ? extra : 0);

  std::vector<float> cells(count + 2);
  std::iota(cells.begin(), cells.end(), static_cast<float>(64 * rank - 1));
  if (left != MPI_PROC_NULL) cells.front() = 0;
  if (right != MPI_PROC_NULL) cells.back() = 0;
  MPI_Sendrecv(&cells[1], 1, MPI_FLOAT, left, 0, &cells.back(), 1, MPI_FLOAT, right, 0, MPI_COMM_WORLD,
               MPI_STATUS_IGNORE);
  MPI_Sendrecv(&cells[count], 1, MPI_FLOAT, right, 0, cells.data(), 1, MPI_FLOAT, left, 0, MPI_COMM_WORLD,
               MPI_STATUS_IGNORE);

  const auto smoothed = smooth(cells);
  for (int i = 0; i < count; ++i)
    ASSERT_FLOAT_EQ(smoothed[i], static_cast<float>(64 * rank + i)) << "cell " << i;
}

TEST(Halo, EvenSplit) { smooth_a_ramp(0); }
TEST(Halo, UnevenSplit) { smooth_a_ramp(30); }

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  testing::InitGoogleTest(&argc, argv);
  const int status = RUN_ALL_TESTS();
  MPI_Finalize();
  return status;
}
