# In the environment that has graphferry:  cmake -S . -B build && cmake --build build
cmake_minimum_required(VERSION 3.24)
set(CMAKE_BUILD_TYPE Release CACHE STRING "")
project(example_ops LANGUAGES CXX)

find_package(Python REQUIRED COMPONENTS Interpreter)
execute_process(
  COMMAND "${Python_EXECUTABLE}" -c "from graphferry import custom_ops; print(custom_ops.include_dir(), end='')"
  OUTPUT_VARIABLE graphferry_headers COMMAND_ERROR_IS_FATAL ANY)
add_custom_command(OUTPUT declarations.h DEPENDS plugin.py
  COMMAND "${Python_EXECUTABLE}" -m graphferry.custom_ops declarations.h "${PROJECT_SOURCE_DIR}/plugin.py")

add_library(example_ops MODULE cpu.cc declarations.h)
target_include_directories(example_ops PRIVATE "${graphferry_headers}" "${PROJECT_BINARY_DIR}")
set_target_properties(example_ops PROPERTIES CXX_STANDARD 17 CXX_VISIBILITY_PRESET hidden)
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  # Keep our CUDA runtime apart from onnxruntime's, and our op table alive between sessions.
  target_link_options(example_ops PRIVATE LINKER:--exclude-libs,ALL LINKER:-z,nodelete)
endif()

include(CheckLanguage)
check_language(CUDA)
if(CMAKE_CUDA_COMPILER)
  enable_language(CUDA)
  target_sources(example_ops PRIVATE cuda.cu)
  target_compile_definitions(example_ops PRIVATE GF_WITH_CUDA)
  set_target_properties(example_ops PROPERTIES CUDA_ARCHITECTURES "${CMAKE_CUDA_ARCHITECTURES}"
    CUDA_STANDARD 17 CUDA_VISIBILITY_PRESET hidden)
endif()
