// Queues work on a call's stream. It avoids <<<>>>, so that a C++ compiler can build kernels for an emulator.
#pragma once

#include <cuda_runtime.h>

#include "graphferry/call.h"

namespace gf {

constexpr int kThreads = 256;  // in every block

// The words are onnxruntime's, by which a fault of the card is told from one of the request.
inline void check_cuda(cudaError_t status) {
  if (status == cudaSuccess) return;
  throw std::runtime_error("CUDA failure " + std::to_string(status) + ": " + cudaGetErrorString(status));
}

inline cudaStream_t stream_of(const CudaCall& call) { return static_cast<cudaStream_t>(call.stream()); }

GF_HOST_DEVICE int64_t divide_up(int64_t count, int64_t group) { return (count + group - 1) / group; }

// Enough blocks for `count` threads, which `thread_index` numbers.
inline int64_t blocks_for(int64_t count) { return divide_up(count, kThreads); }

__device__ inline int64_t thread_index() { return int64_t{kThreads} * blockIdx.x + threadIdx.x; }

template <class... Parameters, class... Arguments>
void launch(CudaCall& call, void (*kernel)(Parameters...), int64_t blocks, const Arguments&... arguments) {
  if (blocks == 0) return;
  require(blocks <= INT32_MAX, "the inputs are too large for one CUDA grid");
  auto start = [&](Parameters... values) {
    void* addresses[] = {&values...};
    const dim3 grid(static_cast<unsigned>(blocks));
    return cudaLaunchKernel(kernel, grid, dim3(kThreads), addresses, 0, stream_of(call));
  };
  check_cuda(start(arguments...));
}

// A CUDA graph would keep the address of the host's memory, and use it again after it has been freed.
inline void refuse_capture(const CudaCall& call) {
  cudaStreamCaptureStatus status;
  check_cuda(cudaStreamIsCapturing(stream_of(call), &status));
  if (status != cudaStreamCaptureStatusNone)
    throw std::runtime_error("CUDA failure: a copy from or to the host cannot be captured in a graph");
}

// Copies to scratch memory. CUDA has read pageable memory, as a vector's is, by the time it returns.
template <class T>
const T* upload(CudaCall& call, const std::vector<T>& values) {
  if (values.empty()) return nullptr;
  refuse_capture(call);
  T* copy = call.scratch<T>(values.size());
  const size_t bytes = values.size() * sizeof(T);
  check_cuda(cudaMemcpyAsync(copy, values.data(), bytes, cudaMemcpyHostToDevice, stream_of(call)));
  return copy;
}

// Waits for all queued work: use it only to learn the size of an output.
template <class T>
T fetch(CudaCall& call, const T* on_device) {
  refuse_capture(call);
  T value;
  check_cuda(cudaMemcpyAsync(&value, on_device, sizeof(T), cudaMemcpyDeviceToHost, stream_of(call)));
  check_cuda(cudaStreamSynchronize(stream_of(call)));
  return value;
}

}  // namespace gf
