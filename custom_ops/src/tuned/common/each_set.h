// Compiles the file that GF_KERNEL names once for each instruction set, in a namespace of the set's name:
//
//   #define GF_KERNEL "tuned/winograd/kernel.h"
//   #include "tuned/common/each_set.h"
//
// Only that file may use the set's instructions, so the library loads on any processor. It must include
// nothing, and have no `#pragma once`. All kernels share the namespaces, so each keeps its names in one of
// its own.
#ifdef GF_TUNED

#ifdef __clang__
#define GF_BEGIN_SET(features) \
  GF_PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define GF_END_SET GF_PRAGMA(clang attribute pop)
#else
#define GF_BEGIN_SET(features) GF_PRAGMA(GCC push_options) GF_PRAGMA(GCC target(features))
#define GF_END_SET GF_PRAGMA(GCC pop_options)
#endif

#define GF_LANES 8
GF_BEGIN_SET("avx2,fma")
namespace gf::tuned::avx2 {
#include GF_KERNEL
}
GF_END_SET
#undef GF_LANES

#define GF_LANES 16
#ifdef GF_GENERIC_VECTORS
GF_BEGIN_SET("avx2,fma")
#else
GF_BEGIN_SET("avx2,fma,avx512f")
#endif
namespace gf::tuned::avx512 {
#include GF_KERNEL
}
GF_END_SET
#undef GF_LANES

#endif
#undef GF_KERNEL
