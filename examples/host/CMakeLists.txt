cmake_minimum_required(VERSION 3.22)
project(host_example LANGUAGES CXX)

find_package(GTest REQUIRED)
add_executable(host_kernels_test kernels_test.cpp)
target_compile_features(host_kernels_test PRIVATE cxx_std_17)
# -g lets a finding name its source line. Unoptimised, each fault stays the one access that is written.
target_compile_options(host_kernels_test PRIVATE -g -O0)
target_link_libraries(host_kernels_test PRIVATE GTest::gtest_main)
