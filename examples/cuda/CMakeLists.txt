cmake_minimum_required(VERSION 3.22)
project(cuda_example LANGUAGES CXX CUDA)

find_package(GTest REQUIRED)
add_executable(kernels_test kernels_test.cu)
target_compile_features(kernels_test PRIVATE cuda_std_17)
# -lineinfo lets a finding name its source line, and does not slow the kernels.
target_compile_options(kernels_test PRIVATE -lineinfo)
target_link_libraries(kernels_test PRIVATE GTest::gtest_main)
