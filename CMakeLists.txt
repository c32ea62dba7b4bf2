# The presets need 3.25. Asked for here, it makes CMake 3.25.1 fail on a toolkit with no nvToolsExt.
cmake_minimum_required(VERSION 3.24...3.25)

# Machine code for these, and PTX that later cards and the simulator can run.
set(CMAKE_CUDA_ARCHITECTURES "75-real;80;90a" CACHE STRING "The cards that libwarpwise is built for")

project(warpwise VERSION 0.1.0 LANGUAGES C CXX CUDA)

set(CMAKE_C_STANDARD 17)
set(CMAKE_CUDA_STANDARD 17)
set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

option(WARPWISE_WERROR "Treat warnings as errors" OFF)
option(WARPWISE_AVX2 "Also build the simulator for processors with AVX2" ON)
set(WARPWISE_SANITIZER "" CACHE STRING "A sanitizer for the C parts: address or undefined")

find_package(CUDAToolkit 12.4 REQUIRED)
find_package(Threads REQUIRED)
include(cmake/flags.cmake)

# What ./warpwise needs. It builds lessons, and the kernels that they call, when they are run.
add_custom_target(course)
set(WARPWISE_SIM_DIR "${PROJECT_BINARY_DIR}/sim")
add_subdirectory(src)
if(CUDAToolkit_VERSION_MAJOR EQUAL 13)
  add_subdirectory(src/sim)
endif()

add_subdirectory(packaging)

include(CTest)
if(BUILD_TESTING)
  add_subdirectory(tests)
endif()

add_custom_target(format COMMAND "${PROJECT_SOURCE_DIR}/tools/format" USES_TERMINAL)
add_custom_target(tidy COMMAND "${PROJECT_SOURCE_DIR}/tools/tidy" "${PROJECT_BINARY_DIR}"
                  USES_TERMINAL)
