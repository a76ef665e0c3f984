# The comparison library. It needs nothing of the runner's, and can be built or added to a project by itself.
cmake_minimum_required(VERSION 3.22)
project(testbay_compare VERSION 0.1.0 LANGUAGES CXX)
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

option(TESTBAY_CUDA "Build the comparison's CUDA kernels, if nvcc is found" ON)
set(TESTBAY_CUDA_ARCHITECTURES "80;90" CACHE STRING "Cards with their own code; any other from sm_75 on compiles PTX")

find_package(Threads REQUIRED)
add_library(testbay_compare STATIC src/check.cpp src/chunks.cpp src/cuda.cpp src/hip.cpp src/host.cpp
                                   src/kernel_image.cpp src/layout.cpp src/report.cpp src/survey.cpp src/vectors.cpp)
add_library(testbay::compare ALIAS testbay_compare)
target_link_libraries(testbay_compare PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(testbay_compare PROPERTIES UNITY_BUILD "${TESTBAY_UNITY}" UNITY_BUILD_BATCH_SIZE 0)
set(compare_targets testbay_compare)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_library(testbay_compare_avx2 OBJECT src/vectors.cpp)
  target_compile_definitions(testbay_compare_avx2 PRIVATE TESTBAY_LOOPS=avx2_loops)
  target_compile_options(testbay_compare_avx2 PRIVATE -mavx2 -mfma -mf16c)
  target_sources(testbay_compare PRIVATE $<TARGET_OBJECTS:testbay_compare_avx2>)
  list(APPEND compare_targets testbay_compare_avx2)
endif()

add_library(testbay_python_library MODULE src/c_interface.cpp)
target_link_libraries(testbay_python_library PRIVATE testbay_compare)
target_link_options(testbay_python_library PRIVATE -static-libstdc++ -static-libgcc -Wl,--exclude-libs,ALL)
set_target_properties(testbay_python_library PROPERTIES OUTPUT_NAME testbay_compare)

foreach(target ${compare_targets} testbay_python_library)
  target_compile_features(${target} PUBLIC cxx_std_17)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                                              $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  # Optimised in any build. A project's -ffast-math would make the compiler forget NaNs.
  target_compile_options(${target} PRIVATE -O3 -fno-fast-math -fno-trapping-math -Wall -Wextra -Wshadow
                                           $<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>
                                           $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict> $<$<BOOL:${TESTBAY_WERROR}>:-Werror>)
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
endforeach()

find_program(TESTBAY_NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda PATH_SUFFIXES bin)
if(TESTBAY_CUDA AND TESTBAY_NVCC)
  set(image ${CMAKE_CURRENT_BINARY_DIR}/kernels.fatbin)
  set(codes -gencode=arch=compute_75,code=compute_75)
  foreach(number ${TESTBAY_CUDA_ARCHITECTURES})
    list(APPEND codes -gencode=arch=compute_${number},code=sm_${number})
  endforeach()
  add_custom_command(
    OUTPUT ${image}
    COMMAND ${TESTBAY_NVCC} -fatbin -std=c++17 -lineinfo --expt-relaxed-constexpr ${codes}
            -I${CMAKE_CURRENT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR}/src/kernels.cu -o ${image}
    DEPENDS src/kernels.cu src/device_scan.hpp src/rules.hpp src/formats.hpp include/testbay/compare.hpp
    VERBATIM)
  set_source_files_properties(src/kernel_image.cpp PROPERTIES OBJECT_DEPENDS ${image}
                                                              COMPILE_DEFINITIONS "TESTBAY_KERNEL_FILE=\"${image}\"")
endif()

if(SKBUILD)
  install(TARGETS testbay_python_library DESTINATION testbay/testing)
  return()
endif()
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/testbay)
set_target_properties(testbay_compare PROPERTIES EXPORT_NAME compare)
write_basic_package_version_file(testbay-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(TARGETS testbay_compare EXPORT testbay)
install(DIRECTORY include/testbay TYPE INCLUDE)
install(EXPORT testbay NAMESPACE testbay:: FILE testbay-targets.cmake DESTINATION ${package_folder})
install(FILES testbay-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/testbay-config-version.cmake DESTINATION ${package_folder})
