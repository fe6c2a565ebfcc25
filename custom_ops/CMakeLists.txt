cmake_minimum_required(VERSION 3.24)
project(graphferry_ops LANGUAGES CXX)

set(GF_CUDA AUTO CACHE STRING "Build the CUDA kernels: AUTO (if nvcc works), ON or OFF")
if(NOT GF_CUDA MATCHES "^(AUTO|ON|OFF)$")
  message(FATAL_ERROR "GF_CUDA must be AUTO, ON or OFF, not '${GF_CUDA}'")
endif()

# Each op lies in its group under src/, as in ops/, and registers itself.
file(GLOB_RECURSE host_sources CONFIGURE_DEPENDS src/*.cc)
file(GLOB_RECURSE cuda_sources CONFIGURE_DEPENDS src/*.cu)

add_library(graphferry_ops MODULE ${host_sources})
target_include_directories(graphferry_ops PRIVATE include src)
target_compile_definitions(graphferry_ops PRIVATE
  GF_COMPILER="${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}")
# Each language is compiled as one file: most of the time goes on the same headers for each source.
set_target_properties(graphferry_ops PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0
  PREFIX lib CXX_STANDARD 17 CXX_STANDARD_REQUIRED ON CXX_VISIBILITY_PRESET hidden)

if(NOT MSVC)
  # A fused multiply-add would move overlaps across thresholds. Ignoring traps changes no value,
  # and lets the compiler vectorise loops that compare floats.
  target_compile_options(graphferry_ops PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX>:-ffp-contract=off;-fno-trapping-math;-Wall;-Wextra>")
endif()
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  # Keep our CUDA runtime apart from onnxruntime's, and our op table alive between sessions.
  target_link_options(graphferry_ops PRIVATE LINKER:--exclude-libs,ALL LINKER:-z,nodelete)
endif()

if(NOT GF_CUDA STREQUAL "OFF")
  include(CheckLanguage)
  check_language(CUDA)
endif()
if(CMAKE_CUDA_COMPILER AND NOT GF_CUDA STREQUAL "OFF")
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 90)
  endif()
  enable_language(CUDA)
  list(JOIN CMAKE_CUDA_ARCHITECTURES " " architectures)
  # UNITY_BUILD does this for CUDA only from CMake 3.31.
  list(TRANSFORM cuda_sources REPLACE "(.+)" "#include \"\\1\"\n")
  list(JOIN cuda_sources "" includes)
  file(CONFIGURE OUTPUT kernels.cu CONTENT "${includes}")
  target_sources(graphferry_ops PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/kernels.cu")
  target_compile_options(graphferry_ops PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:--fmad=false>")
  target_compile_definitions(graphferry_ops PRIVATE GF_WITH_CUDA
    GF_CUDA_VERSION="${CMAKE_CUDA_COMPILER_VERSION}" GF_CUDA_ARCHITECTURES="${architectures}")
  set_target_properties(graphferry_ops PROPERTIES CUDA_ARCHITECTURES "${CMAKE_CUDA_ARCHITECTURES}"
    CUDA_RUNTIME_LIBRARY Static CUDA_STANDARD 17 CUDA_VISIBILITY_PRESET hidden)
elseif(GF_CUDA STREQUAL "ON")
  message(FATAL_ERROR "GF_CUDA=ON, but no working nvcc was found. Put it on PATH, or name it in CUDACXX.")
endif()

install(TARGETS graphferry_ops LIBRARY DESTINATION graphferry/custom_ops)
