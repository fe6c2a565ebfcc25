// Kernels are checked and counted, and never run.
#pragma once

#include <map>

#include "cards.h"
#include "streams.h"

struct Extent {
  unsigned x, y, z;

  size_t volume() const { return size_t{x} * y * z; }
};

struct Launch {  // as cudaLaunchConfig_t begins
  Extent grid, block;
  size_t shared_bytes;
  Stream* stream;
};

inline thread_local Launch pushed_launch;
inline auto& kernel_names = *new std::map<const void*, const char*>;

// Of the architectures that onnxruntime's wheel is compiled for.
inline bool has_kernel_image() {
  long card = capability();
  return card == 75 || card / 10 == 8 || card == 90 || card == 120;
}

extern "C" {

Error cudaLaunchKernel(const void* kernel, Extent grid, Extent block, void**, size_t, Stream* handle) {
  return on_stream(handle, [&](Stream& stream) {
    if (setting("CUDA_STAND_IN_TRACE", 0)) {
      const char* name = kernel_names.count(kernel) ? kernel_names[kernel] : "one of ours";
      std::fprintf(stderr, "launch %s, grid %u %u %u, on %p\n", name, grid.x, grid.y, grid.z, handle);
    }
    if (!has_kernel_image()) return kNoKernelImage;
    if (!is_default(handle) && stream.card != current_card) {
      return misuse(kInvalidHandle, "a launch on another card's stream");
    }
    if (!grid.volume() || grid.x > kGridWidth || grid.y > kGridHeight || grid.z > kGridHeight) {
      return misuse(kInvalidConfiguration, "a launch with an empty or oversized grid");
    }
    if (!block.volume() || block.volume() > kBlockThreads) {
      return misuse(kInvalidConfiguration, "a launch with an empty or oversized block");
    }
    count(kLaunches);
    return enqueue(stream, [] {});
  });
}

Error __cudaLaunchKernel(const void* kernel, Extent grid, Extent block, void** arguments, size_t bytes,
                         Stream* handle) {
  return cudaLaunchKernel(kernel, grid, block, arguments, bytes, handle);
}

Error cudaLaunchKernelExC(const Launch* launch, const void* kernel, void** arguments) {
  return cudaLaunchKernel(kernel, launch->grid, launch->block, arguments, launch->shared_bytes,
                          launch->stream);
}

// For a call of cuBLAS or cuDNN that computes. It returns their EXECUTION_FAILED when the context is dead.
int stand_in_launch() {
  stand_in_count(kLaunches);
  return sticky_error ? 13 : 0;
}

Error cudaFuncGetAttributes(char* attributes, const void*) {
  std::memset(attributes, 0, 144);
  put(attributes, 24, kBlockThreads);
  for (size_t offset : {32, 36}) put<int>(attributes, offset, capability());  // of its PTX, and of its code
  return has_kernel_image() ? kSuccess : last_error = kNoKernelImage;
}

Error cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void*, int, size_t,
                                                             unsigned) {
  *blocks = 2;
  return kSuccess;
}

// nvcc writes calls of the rest.

void** __cudaRegisterFatBinary(void*) {
  static void* handle;
  return &handle;
}

void __cudaRegisterFunction(void**, const void* kernel, char*, const char* name) {
  kernel_names[kernel] = name;
}

Error __cudaGetKernel(const void** handle, const void* kernel) {
  *handle = kernel;
  return kSuccess;
}

Error __cudaPushCallConfiguration(Extent grid, Extent block, size_t shared_bytes, Stream* stream) {
  pushed_launch = {grid, block, shared_bytes, stream};
  return kSuccess;
}

Error __cudaPopCallConfiguration(Extent* grid, Extent* block, size_t* shared_bytes, Stream** stream) {
  *grid = pushed_launch.grid;
  *block = pushed_launch.block;
  *shared_bytes = pushed_launch.shared_bytes;
  *stream = pushed_launch.stream;
  return kSuccess;
}
}
