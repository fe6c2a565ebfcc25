// The library's entry points.
#include "graphferry/entry_point.h"
#include "tuned/common/op.h"

GF_EXPORT const char* gf_describe_build() {
#ifdef GF_WITH_CUDA
  return "CPU (" GF_COMPILER ") and CUDA (nvcc " GF_CUDA_VERSION ", architectures " GF_CUDA_ARCHITECTURES ")";
#else
  return "CPU only (" GF_COMPILER ")";
#endif
}

GF_EXPORT bool gf_has_tuned_kernels(int block) { return gf::tuned::has_kernels(block); }
