// Stands in for CUDA's header, so that a C++20 compiler can build our .cu files and sanitizers can
// watch them run. Each CUDA thread is an OS thread. Blocks are one-dimensional and run one after
// another, so races between blocks go unseen.
#pragma once

#include <algorithm>
#include <atomic>
#include <barrier>
#include <bit>
#include <cstring>
#include <functional>
#include <optional>
#include <thread>
#include <tuple>
#include <utility>
#include <vector>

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
enum cudaMemcpyKind { cudaMemcpyDeviceToHost = 2 };

inline const char* cudaGetErrorString(cudaError_t) { return "invalid launch configuration"; }

inline cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind,
                                   cudaStream_t stream) {
  stream->pending.push_back([=] { std::memcpy(to, from, bytes); });
  return cudaSuccess;
}

inline cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  ++stream->synchronisations;
  stream->drain();
  return cudaSuccess;
}

namespace emulator {

inline std::optional<std::barrier<>> block_barrier;

inline void run_grid(unsigned blocks, unsigned threads, const std::function<void()>& kernel) {
  auto start_block = [threads]() noexcept { block_barrier.emplace(threads); };
  std::barrier between_blocks(threads, start_block);
  std::vector<std::jthread> workers;
  for (unsigned thread = 0; thread < threads; ++thread) {
    workers.emplace_back([&, thread] {
      threadIdx.x = thread;
      for (unsigned block = blocks; block-- > 0;) {  // backwards: CUDA promises no order
        between_blocks.arrive_and_wait();
        blockIdx.x = block;
        kernel();
        block_barrier->arrive_and_drop();
      }
    });
  }
}

}  // namespace emulator

template <class... Parameters>
cudaError_t cudaLaunchKernel(void (*kernel)(Parameters...), dim3 grid, dim3 block, void** addresses, size_t,
                             cudaStream_t stream) {
  if (grid.x == 0 || block.x == 0 || block.x > 1024) return cudaErrorInvalidConfiguration;
  auto next_address = [&] { return *addresses++; };
  const std::tuple<Parameters...> arguments{*static_cast<Parameters*>(next_address())...};
  stream->pending.push_back(
      [=] { emulator::run_grid(grid.x, block.x, [&] { std::apply(kernel, arguments); }); });
  return cudaSuccess;
}

inline void __syncthreads() { emulator::block_barrier->arrive_and_wait(); }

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
