cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES CXX)

find_package(GTest REQUIRED)
find_package(testbay REQUIRED)
add_executable(consumer consumer.cpp)
target_link_libraries(consumer PRIVATE testbay::compare GTest::gtest_main)
