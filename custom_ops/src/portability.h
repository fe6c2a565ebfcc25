// What differs between compilers.
#pragma once

#ifdef _WIN32
#define GF_EXPORT extern "C" __declspec(dllexport)
#else
#define GF_EXPORT extern "C" __attribute__((visibility("default")))
#endif

// Marks the element logic that CPU and CUDA kernels share.
#ifdef __CUDACC__
#define GF_HOST_DEVICE __host__ __device__ inline
#else
#define GF_HOST_DEVICE inline
#endif
