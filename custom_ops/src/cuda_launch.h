// Queues work on a stream. It avoids <<<>>>, so that a C++ compiler can build kernels for the emulator.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>

namespace gf {

// After the first failure it queues nothing more, so one look at status() checks every step.
class Queue {
 public:
  explicit Queue(void* stream) : stream_(static_cast<cudaStream_t>(stream)) {}

  template <class... Parameters, class... Arguments>
  void launch(void (*kernel)(Parameters...), int64_t blocks, int threads, Arguments... arguments) {
    if (status_ != cudaSuccess || blocks == 0) return;
    auto start = [&](Parameters... values) {
      void* addresses[] = {&values...};
      return cudaLaunchKernel(kernel, dim3(static_cast<unsigned>(blocks)), dim3(threads), addresses, 0,
                              stream_);
    };
    status_ = start(arguments...);
  }

  // Waits for all queued work: use it only to learn the size of an output.
  template <class T>
  void fetch(T* host, const T* device) {
    if (status_ == cudaSuccess)
      status_ = cudaMemcpyAsync(host, device, sizeof(T), cudaMemcpyDeviceToHost, stream_);
    if (status_ == cudaSuccess) status_ = cudaStreamSynchronize(stream_);
  }

  int status() const { return status_; }

 private:
  cudaStream_t stream_;
  cudaError_t status_ = cudaSuccess;
};

}  // namespace gf
