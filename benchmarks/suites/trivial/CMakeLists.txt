cmake_minimum_required(VERSION 3.22)
project(trivial LANGUAGES CXX)

find_package(GTest REQUIRED)
include(GoogleTest)
enable_testing()

foreach(count 2000 20000)
  add_executable(trivial_${count} trivial.cpp)
  target_compile_definitions(trivial_${count} PRIVATE TEST_COUNT=${count})
  target_link_libraries(trivial_${count} PRIVATE GTest::gtest)
endforeach()
gtest_discover_tests(trivial_2000)
