// Stands in for CUDA's header, so that a C++20 compiler can build our .cu files and sanitizers can
// watch them run. Each CUDA thread is an OS thread. Blocks are one-dimensional and run one after
// another, so races between blocks go unseen. A barrier that some thread of a block misses hangs.
#pragma once

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <thread>
#include <tuple>
#include <utility>
#include <vector>

#define GF_EMULATED
#define __global__
#define __device__
#define __shared__ static

struct dim3 {
  unsigned x;
  explicit dim3(unsigned x = 1) : x(x) {}
};
inline thread_local dim3 threadIdx, blockIdx;

// Work waits in the stream until someone synchronises, so a host that reads too early reads garbage.
struct EmulatedStream {
  std::vector<std::function<void()>> pending;
  int synchronisations = 0;

  void drain() {
    for (const auto& work : std::exchange(pending, {})) work();
  }
};
using cudaStream_t = EmulatedStream*;

enum cudaError_t { cudaSuccess = 0, cudaErrorInvalidConfiguration = 9 };
enum cudaMemcpyKind { cudaMemcpyHostToDevice = 1, cudaMemcpyDeviceToHost = 2 };
enum cudaStreamCaptureStatus { cudaStreamCaptureStatusNone, cudaStreamCaptureStatusActive };

inline const char* cudaGetErrorString(cudaError_t) { return "invalid launch configuration"; }

inline cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                                   cudaStream_t stream) {
  const char* source = static_cast<const char*>(from);
  if (kind == cudaMemcpyHostToDevice) {
    stream->pending.push_back(
        [=, staged = std::vector(source, source + bytes)] { std::memcpy(to, staged.data(), bytes); });
  } else {
    stream->pending.push_back([=] { std::memcpy(to, source, bytes); });
  }
  return cudaSuccess;
}

inline cudaError_t cudaMalloc(void** buffer, size_t bytes) {
  *buffer = std::malloc(bytes);
  std::memset(*buffer, 0x5a, bytes);
  return cudaSuccess;
}

inline cudaError_t cudaFree(void* buffer) {
  std::free(buffer);
  return cudaSuccess;
}

inline cudaError_t cudaStreamCreate(cudaStream_t* stream) {
  static EmulatedStream only;
  *stream = &only;
  return cudaSuccess;
}

inline cudaError_t cudaStreamIsCapturing(cudaStream_t, cudaStreamCaptureStatus* status) {
  *status = std::getenv("EMULATE_CAPTURE") ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
  return cudaSuccess;
}

inline cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  ++stream->synchronisations;
  stream->drain();
  return cudaSuccess;
}

namespace emulator {

constexpr unsigned kThreads = 256;

// Unlike std::barrier it never spins, which matters with far more threads than cores.
class Barrier {
 public:
  Barrier(unsigned count) { pthread_barrier_init(&barrier_, nullptr, count); }
  void wait() { pthread_barrier_wait(&barrier_); }

 private:
  pthread_barrier_t barrier_;
};

// Its threads last as long as the process, because sanitizers make starting one slow.
class Device {
 public:
  Device() {
    for (unsigned thread = 0; thread < kThreads; ++thread) std::thread(&Device::work, this, thread).detach();
  }

  void run_grid(unsigned blocks, const std::function<void()>& kernel) {
    kernel_ = &kernel;
    for (block_ = blocks - 1; block_ < blocks; --block_) {  // backwards: CUDA promises no order
      start_.wait();
      end_.wait();
    }
  }

  // With one barrier, a thread that woke late would seem to TSan to follow all that the others had
  // done since, and most races would go unseen.
  void synchronise_block() {
    static thread_local unsigned count = 0;
    within_block_[count++ % 2].wait();
  }

 private:
  void work(unsigned thread) {
    for (threadIdx.x = thread;;) {
      start_.wait();
      blockIdx.x = block_;
      (*kernel_)();
      end_.wait();
    }
  }

  Barrier start_{kThreads + 1}, end_{kThreads + 1}, within_block_[2] = {kThreads, kThreads};
  const std::function<void()>* kernel_;
  unsigned block_;
};

inline Device& device() {
  static Device* const only = new Device;
  return *only;
}

}  // namespace emulator

template <class... Parameters>
cudaError_t cudaLaunchKernel(void (*kernel)(Parameters...), dim3 grid, dim3 block, void** addresses, size_t,
                             cudaStream_t stream) {
  if (grid.x == 0 || block.x != emulator::kThreads) return cudaErrorInvalidConfiguration;
  auto next_address = [&] { return *addresses++; };
  const std::tuple<Parameters...> arguments{*static_cast<Parameters*>(next_address())...};
  stream->pending.push_back(
      [=] { emulator::device().run_grid(grid.x, [&] { std::apply(kernel, arguments); }); });
  return cudaSuccess;
}

inline void __syncthreads() { emulator::device().synchronise_block(); }

// Relaxed, as in CUDA: an atomic orders nothing else.
template <class T>
T atomicAdd(T* address, T value) {
  return std::atomic_ref(*address).fetch_add(value, std::memory_order_relaxed);
}

template <class T>
T atomicOr(T* address, T value) {
  return std::atomic_ref(*address).fetch_or(value, std::memory_order_relaxed);
}

inline int __ffsll(unsigned long long bits) { return bits ? std::countr_zero(bits) + 1 : 0; }

using std::max, std::min;
