// What differs between compilers and processors.
#pragma once

// GF_LOCAL keeps a library's variables apart from those of another that was built from these headers.
#ifdef _WIN32
#define GF_EXPORT extern "C" __declspec(dllexport)
#define GF_LOCAL
#else
#define GF_EXPORT extern "C" __attribute__((visibility("default")))
#define GF_LOCAL __attribute__((visibility("hidden")))
#endif

// Marks the element logic that CPU and CUDA kernels share.
#ifdef __CUDACC__
#define GF_HOST_DEVICE __host__ __device__ inline
#else
#define GF_HOST_DEVICE inline
#endif

namespace gf {

inline void prefetch([[maybe_unused]] const void* address) {
#ifdef __GNUC__
  __builtin_prefetch(address);
#endif
}

// Runs `work`, and all that it calls, compiled for AVX2 if this processor has it. The results are the
// same bit for bit, because products and sums are not fused.
#if defined(__x86_64__) && defined(__GNUC__) && !defined(__CUDACC__)
template <class Work>
__attribute__((target("avx2"), flatten)) void run_with_avx2(Work work) {
  work();
}

template <class Work>
void vectorised(Work work) {
  __builtin_cpu_supports("avx2") ? run_with_avx2(work) : work();
}
#else
template <class Work>
void vectorised(Work work) {
  work();
}
#endif

}  // namespace gf
